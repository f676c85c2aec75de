// What every host promises. Each host's program links this file with its driver.

#include <stdexcept>
#include <thread>

#include <mayfly/cancel.hpp>
#include <mayfly/conditional_variable.hpp>
#include <mayfly/pipe.hpp>
#include <mayfly/task.hpp>
#include <mayfly/this_routine.hpp>
#include <mayfly/thread_stack.hpp>
#include <mayfly/timer.hpp>

#include "drivers/host.hpp"
#include "support/catch.hpp"
#include "support/failures.hpp"
#include "support/fresh_thread.hpp"
#include "support/process.hpp"

using namespace mayfly;
using hosts::loop;
using support::Strings;

namespace {

struct Attached {
    /// Runs the host until the task has ended, and joins it.
    template <class T>
    T finish(Task<T> task) {
        host->run_until([&] { return task.done(); });
        return task.join();
    }

    /// Runs the host until its own timer fires.
    void run_for(std::chrono::milliseconds span) const {
        bool over = false;
        host->after(span, [&] { over = true; });
        host->run_until([&] { return over; });
    }

    void run_what_is_due() const {
        while (hosts::readable()) host->iterate(false);
    }

    /// Ends the modal loop from a routine that needs its timers served to get there.
    Task<> close_modal_soon() {
        return spawn([this] {
            for (int i = 0; i < 3; ++i) sleep_for(1ms);
            log.emplace_back("closed");
            host->end_modal();
        });
    }

    /// Opens a modal loop in a routine, and expects the iteration that started it to outlast it.
    template <std::invocable Open>
    void outlasts_modal(Open open) {
        bool opened = false;
        const auto dialog = spawn([&] {
            opened = true;
            open();
        });
        host->run_until([&] { return opened; });
        CHECK(dialog.done());
    }

    std::unique_ptr<hosts::Host> host = hosts::make_host();
    std::shared_ptr<void> adapter = host->attach();
    Conditional_variable signal;
    Strings log;
};

}  // namespace

TEST_CASE_METHOD(Attached, "work that was due before attaching runs") {
    adapter.reset();
    auto task = spawn([] { return 7; });
    adapter = host->attach();
    const int result = finish(std::move(task));
    CHECK(result == 7);
}

TEST_CASE_METHOD(Attached, "a routine's sleep ends, and not early") {
    const auto start = Clock::now();
    finish(spawn([] { sleep_for(5ms); }));
    CHECK(Clock::now() - start >= 5ms);
}

TEST_CASE_METHOD(Attached, "a notify, a spawn or a cancel from host code is served in the next iteration") {
    auto task = spawn([&] { signal.wait(); });
    run_what_is_due();
    SECTION("notify") { signal.notify_one(); }
    SECTION("cancel") { task.cancel(); }
    SECTION("spawn") {
        task = spawn([] {});
    }
    CHECK_FALSE(task.done());
    host->iterate(false);
    CHECK(task.done());
}

// Once `EventLoop::fd` has been taken, as the other tests do, every host is told through the descriptor.
TEST_CASE("a host that is told of work in its own way misses none, whichever of the two ends first") {
    if (hosts::make_host()->nests()) return;  // these use the descriptor alone, and Qt keeps to one thread
    support::on_fresh_thread([] {
        Attached attached;
        int woken = 0;
        const auto listener = spawn([&] {
            for (;; ++woken) attached.signal.wait();
        });
        attached.host->run_until([&] { return attached.signal.waiters() == 1; });
        for (int round = 1; round <= 3; ++round) {
            attached.signal.notify_one();
            const auto sleeper = spawn([] { sleep_for(1ms); });
            if (round == 2) this_routine::yield();
            attached.host->run_until([&] { return woken == round && sleeper.done(); });
        }

        attached.signal.notify_one();
        attached.adapter.reset();
        attached.run_for(1ms);
        CHECK(woken == 3);
        attached.adapter = attached.host->attach();
        attached.host->run_until([&] { return woken == 4; });

        attached.host.reset();
        attached.signal.notify_one();
        CHECK(hosts::readable());
    });
}

TEST_CASE("a routine that keeps trading calls with the host does not starve the host's timers") {
    if (hosts::make_host()->nests()) return;  // as above
    support::on_fresh_thread([] {
        Attached attached;
        bool fired = false;
        attached.finish(spawn([&] {
            attached.host->after(2ms, [&] { fired = true; });
            for (int round = 0; round < 100'000 && !fired; ++round)
                wait_for_callback([&](Completion<> done) { attached.host->post(std::move(done)); });
            CHECK(fired);
        }));
    });
}

TEST_CASE_METHOD(Attached, "an earlier timer from a host callback fires before a later one") {
    const auto later = call_after(1h, [&] { log.emplace_back("later"); });
    Timer earlier;
    host->after(1ms, [&] { earlier = call_after(1ms, [&] { log.emplace_back("earlier"); }); });
    host->run_until([&] { return !log.empty(); });
    CHECK(log == Strings{"earlier"});
}

TEST_CASE_METHOD(Attached, "a post from another thread wakes the host") {
    const std::jthread poster(
        [this, handle = loop().handle()] { handle.post([this] { log.emplace_back("post"); }); });
    host->run_until([&] { return !log.empty(); });
    CHECK(log == Strings{"post"});
}

TEST_CASE_METHOD(Attached, "a ready descriptor wakes the host, each time") {
    auto pipe = make_pipe();
    for (const char* sent : {"a", "b"}) {
        char byte = 0;
        host->after(2ms, [&] { pipe.writer.write_all(sent); });
        finish(spawn([&] { return pipe.reader.read_some({&byte, 1}); }));
        CHECK(byte == *sent);
    }
}

TEST_CASE_METHOD(Attached, "an idle host is never woken, even by a timer that was cancelled") {
    int turns = 0;
    const auto hook = loop().on_turn([&] { ++turns; });
    const auto parked = spawn([&] { signal.wait_for(1h); });
    run_what_is_due();
    const int before = turns;
    call_after(5ms, [] {}).cancel();
    run_for(30ms);
    loop().remove(hook);
    CHECK(before > 0);
    CHECK(turns == before);
}

TEST_CASE_METHOD(Attached, "busy routines do not starve the host's own timers") {
    long rounds = 0;
    const auto yielding = spawn([] {
        for (;;) this_routine::yield();
    });
    const auto computing = spawn([&] {
        for (;; ++rounds) checkpoint();
    });
    host->run_until([&] { return rounds > 0; });
    run_for(5ms);
    CHECK_FALSE(computing.done());
}

TEST_CASE_METHOD(Attached, "a routine waits for the host's timer, with no false Deadlock") {
    finish(spawn([&] {
        host->wait_for_timer(5ms);
        log.emplace_back("woken");
    }));
    CHECK(log == Strings{"woken"});
}

TEST_CASE_METHOD(Attached, "a host's callback that comes after a timeout does no harm") {
    // The deadline has passed before the host next runs, however loaded the machine is.
    auto task = spawn([&] { with_timeout(1ms, [&] { host->wait_for_timer(2ms); }); });
    CHECK_THROWS_AS(task.join(), TimedOut);
    const auto bystander = spawn([&] { signal.wait(); });
    run_for(10ms);
    CHECK(bystander.state() == RoutineState::waiting);
}

TEST_CASE_METHOD(Attached, "a routine's exception does not cross the host") {
    const support::Failures failures;
    spawn([] { throw std::runtime_error("lost"); }).detach();
    host->run_until([&] { return !failures.all.empty(); });
    CHECK(failures.messages() == Strings{"lost"});
}

TEST_CASE_METHOD(Attached, "a host callback can wait, and the host stands still meanwhile") {
    host->post([&] {
        host->post([&] { log.emplace_back("host"); });
        spawn([&] {
            sleep_for(2ms);
            log.emplace_back("routine");
        }).join();
    });
    host->run_until([&] { return log.size() == 2; });
    CHECK(log == Strings{"routine", "host"});
}

TEST_CASE_METHOD(Attached, "a modal loop keeps the other routines running") {
    const auto open = [&] {
        const auto closer = close_modal_soon();
        host->run_modal();
        log.emplace_back("after");
    };
    SECTION("from host code") {
        host->post(open);
        host->run_until([&] { return log.size() == 2; });
    }
    SECTION("from a routine") { outlasts_modal(open); }
    SECTION("from a routine, on the thread's stack") {
        outlasts_modal([&] { on_thread_stack(open); });
    }
    CHECK(log == Strings{"closed", "after"});
}

TEST_CASE_METHOD(Attached, "a wait in a modal loop's callback does not let the outer loop go on") {
    outlasts_modal([&] {
        const auto wait_then_close = [&] {
            sleep_for(3ms);
            log.emplace_back("waited");
            host->end_modal();
        };
        if (host->nests()) {
            host->post(wait_then_close);
            host->run_modal();
        } else {
            on_thread_stack(wait_then_close);
        }
    });
    CHECK(log == Strings{"waited"});
}

TEST_CASE_METHOD(Attached, "attaching twice is refused, and the first adapter goes on") {
    CHECK_THROWS_AS(host->attach(), UsageError);
    CHECK(finish(spawn([] { return true; })));
}

TEST_CASE_METHOD(Attached, "a detached host runs no routines") {
    adapter.reset();
    const auto task = spawn([] {});
    run_for(2ms);
    CHECK_FALSE(task.done());
}

TEST_CASE_METHOD(Attached, "a routine can destroy the adapter, which lets the host end") {
    const auto task = spawn([&] {
        sleep_for(2ms);
        adapter.reset();
    });
    if (!host->run_dry()) host->run_until([&] { return task.done(); });
    CHECK(task.done());
}

TEST_CASE_METHOD(Attached, "the adapter and the host end in either order, and leave nothing behind") {
    const bool host_first = GENERATE(true, false);
    adapter.reset();
    host.reset();
    const auto descriptors = support::count_descriptors();
    const auto witness = std::make_shared<int>();

    host = hosts::make_host();
    adapter = host->attach();
    spawn([this, witness] { signal.wait(); }).detach();
    spawn([witness] { sleep_for(1h); }).detach();
    spawn([this, witness] {
        CHECK_THROWS_AS(wait_for_callback([&](Completion<> done) { host->after(1h, std::move(done)); }),
                        BrokenWait);
    }).detach();
    run_what_is_due();
    if (host_first) host.reset();
    adapter.reset();
    host.reset();
    this_routine::yield();

    Environment::current().shutdown();
    CHECK(witness.use_count() == 1);
    CHECK(support::count_descriptors() == descriptors);
}

TEST_CASE_METHOD(Attached, "shutdown unwinds a routine that waits for a host which has stopped") {
    auto waiter = spawn([&] { host->wait_for_timer(1h); });
    run_what_is_due();
    Environment::current().shutdown();
    CHECK_THROWS_AS(waiter.join(), TaskCancelled);
}
