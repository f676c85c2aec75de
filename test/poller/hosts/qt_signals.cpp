#include <mayfly/hosts/qt.hpp>

#include <mayfly/task.hpp>

#include "drivers/host.hpp"
#include "support/catch.hpp"

using namespace mayfly;

TEST_CASE("waiting for a signal gives the arguments of its next emission") {
    QObject sender;
    auto waiter = spawn([&] { return wait_for_signal(&sender, &QObject::objectNameChanged); });
    this_routine::yield();
    sender.setObjectName("first");
    sender.setObjectName("second");
    CHECK(waiter.join().toStdString() == "first");
}

TEST_CASE("a sender that is destroyed breaks the wait for its signal") {
    auto sender = std::make_unique<QObject>();
    auto waiter = spawn([&] { wait_for_signal(sender.get(), &QObject::objectNameChanged); });
    this_routine::yield();
    sender.reset();
    CHECK_THROWS_AS(waiter.join(), BrokenWait);
}

TEST_CASE("a signal that another thread emits reaches the routine") {
    const auto host = hosts::make_host();
    const QtHost adapter;
    const std::unique_ptr<QThread> worker(QThread::create([] {}));
    auto waiter = spawn([&] { wait_for_signal(worker.get(), &QThread::finished); });
    this_routine::yield();
    worker->start();
    host->run_until([&] { return waiter.done(); });
    CHECK_NOTHROW(waiter.join());
    worker->wait();
}

TEST_CASE("Qt's adapter refuses a missing application, a null sender and a member that is no signal") {
    const QObject sender;
    CHECK_THROWS_WITH(QtHost(), contains("QCoreApplication"));
    CHECK_THROWS_WITH(wait_for_signal(static_cast<QObject*>(nullptr), &QObject::destroyed), contains("null"));
    CHECK_THROWS_WITH(wait_for_signal(&sender, &QObject::deleteLater), contains("no signal"));
}
