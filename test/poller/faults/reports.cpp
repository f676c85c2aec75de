// Scenarios in which the library has something to say.

#include <csignal>
#include <fstream>

#include "scenario.hpp"
#include "support/actions.hpp"

using namespace mayfly;
using namespace sweep;

namespace {

const Scenario dump("dump", [] {
    Event never;
    const auto parked = spawn([&] { never.wait(); }, named);
    this_routine::yield();
    expect(Environment::current().routines().back().stack_high_water != 0);
    expect(Environment::current().dump().find(long_text) != std::string::npos);
});

const Scenario deadlock("deadlock", [] { expect_thrown<Deadlock>([] { Event().wait(); }); });

const Scenario dump_on_signal("dump_on_signal", [] {
    const DumpOnSignal listening(SIGUSR1);
    std::raise(SIGUSR1);
    insist([] { sleep_for(1ms); });
    EventLoop::current().loop();
    if (reported() == 0) expect_said("routine 0");
});

const Scenario default_handler("default_handler", [] {
    Environment::current().on_error(nullptr);
    spawn(fail, named).wait();
    expect_said("planned");
});

const Scenario failing_handler("failing_handler", [] {
    Environment::current().on_error([](const Failure&) { throw std::bad_cast(); });
    spawn(fail).wait();
    expect_said("planned");
    expect_said("bad_cast");
});

const Scenario swallowed_cancel("swallowed_cancel", [] {
    {
        const auto stubborn = spawn([] {
            for (int round = 0; round < 100; ++round) expect_thrown<Cancelled>(support::wait_for_ever);
        });
        this_routine::yield();
    }
    expect_said("swallowed Cancelled");
});

const Scenario misuse("misuse", [] {
    Routine ended([] {}, named);
    ended.resume();
    expect_thrown<UsageError>([&] { ended.resume(); });
});

const Scenario trace("trace", [] {
    Trace recording(scratch_path(), 100);
    spawn([] { this_routine::yield(); }, named).join();
    recording.finish();
    const support::Spared unseen;
    std::string text;
    std::getline(std::ifstream(scratch_path()), text, '\0');
    expect(text.ends_with("]}\n"));
    expect(text.find(long_text) != std::string::npos || met_fault());
});

const Scenario unfinished_trace("unfinished_trace", [] { const Trace recording(scratch_path(), 100); });

const Scenario watchdog("watchdog", [] {
    std::atomic<bool> told{false};
    {
        const Watchdog watching(1ms, [&](const Stall&) { told = true, fail(); });
        spawn([&] {
            while (!told && !met_fault()) std::this_thread::yield();
        }).join();
    }
    if (told) expect_said("planned");
});

}  // namespace
