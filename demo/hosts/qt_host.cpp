// A window that stays responsive while producers and consumers work, even behind a modal dialog.
// With --once it closes when the last item has been consumed.

#include <chrono>

#include <fmt/core.h>
#include <QApplication>
#include <QFormLayout>
#include <QLineEdit>
#include <QMessageBox>
#include <QProgressBar>
#include <QPushButton>

#include <mayfly/channel.hpp>
#include <mayfly/hosts/qt.hpp>
#include <mayfly/scope.hpp>
#include <mayfly/this_routine.hpp>

namespace {

using std::chrono::milliseconds;

constexpr int workers = 2;
constexpr int items_each = 100;
constexpr int capacity = 16;

QProgressBar* add_bar(QFormLayout& form, const QString& label, int maximum) {
    auto* bar = new QProgressBar;
    bar->setRange(0, maximum);
    bar->setValue(0);
    bar->setFormat("%v");
    form.addRow(label, bar);
    return bar;
}

void count_one(QProgressBar* bar) { bar->setValue(bar->value() + 1); }

int run_batch(QFormLayout& form, milliseconds pace) {
    mayfly::Channel<int> queue(capacity);
    QProgressBar* queued = add_bar(form, "Queue", capacity);
    int consumed = 0;
    const auto produce = [&](QProgressBar* bar, int slowness) {
        for (int item = 0; item < items_each; ++item) {
            mayfly::sleep_for(pace * slowness);
            queue.send(item);
            count_one(bar);
            queued->setValue(static_cast<int>(queue.size()));
        }
    };
    const auto consume = [&](QProgressBar* bar, int slowness) {
        while (queue.receive()) {
            queued->setValue(static_cast<int>(queue.size()));
            mayfly::sleep_for(pace * slowness);
            count_one(bar);
            ++consumed;
        }
    };
    mayfly::scope([&](mayfly::Scope& consumers) {
        mayfly::scope([&](mayfly::Scope& producers) {
            for (int n = 1; n <= workers; ++n) {
                auto* made = add_bar(form, QString("Producer %1").arg(n), items_each);
                auto* used = add_bar(form, QString("Consumer %1").arg(n), workers * items_each);
                producers.spawn([&produce, made, n] { produce(made, 1 + n); });
                consumers.spawn([&consume, used, n] { consume(used, 2 + n); });
            }
        });
        queue.close();
    });
    return consumed;
}

}  // namespace

int main(int argc, char** argv) {
    const QApplication application(argc, argv);
    const mayfly::QtHost host;
    const bool once = QApplication::arguments().contains("--once");

    QWidget window;
    window.setWindowTitle("mayfly in Qt");
    window.resize(420, 260);
    QFormLayout form(&window);
    QLineEdit notes;
    QPushButton ask("Open a modal dialog");
    form.addRow("Type here", &notes);
    form.addRow(&ask);
    window.show();

    // Declared after the widgets, so that the routines end first.
    mayfly::TaskGroup routines;
    routines.spawn([&] {
        fmt::print("consumed {} items\n", run_batch(form, milliseconds(once ? 1 : 50)));
        if (once) QApplication::quit();
    });
    routines.spawn([&] {
        for (;;) {
            mayfly::wait_for_signal(&ask, &QPushButton::clicked);
            QMessageBox::information(&window, "Modal", "A routine opened this, and the others go on.");
        }
    });
    return QApplication::exec();
}
