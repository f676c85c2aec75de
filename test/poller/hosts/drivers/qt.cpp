#include <mayfly/hosts/qt.hpp>

#include <QCoreApplication>
#include <QEventLoop>
#include <QTimer>

#include "host.hpp"

namespace hosts {
namespace {

class Qt final : public Host {
public:
    std::shared_ptr<void> attach() override { return std::make_shared<mayfly::QtHost>(); }

    void iterate(bool block) override {
        QCoreApplication::processEvents(block ? QEventLoop::WaitForMoreEvents : QEventLoop::AllEvents);
    }

    void after(std::chrono::milliseconds delay, Callback callback) override {
        QTimer::singleShot(delay, ::Qt::PreciseTimer, &application_, std::move(callback));
    }

    void wait_for_timer(std::chrono::milliseconds delay) override {
        QTimer timer;
        timer.start(delay);
        mayfly::wait_for_signal(&timer, &QTimer::timeout);
    }

    [[nodiscard]] bool nests() const override { return true; }
    void run_modal() override { modal_.exec(); }
    void end_modal() override { modal_.quit(); }

private:
    int argument_count_ = 0;
    QCoreApplication application_{argument_count_, nullptr};
    QEventLoop modal_;
};

}  // namespace

std::unique_ptr<Host> make_host() { return std::make_unique<Qt>(); }

}  // namespace hosts
