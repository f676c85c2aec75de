// Routines inside a real host loop, beside what that host offers itself. Linked with each host's driver.
#include <algorithm>
#include <vector>

#include <mayfly/conditional_variable.hpp>
#include <mayfly/task.hpp>

#include "drivers/host.hpp"
#include "harness/program.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using Microseconds = std::chrono::duration<double, std::micro>;

constexpr auto nap = 2ms;

struct Attached {
    Attached() {
        host->run_until([this] { return signal.waiters() == 1; });
    }

    /// Runs the host until `served` is set, clears it, and returns the number of iterations.
    Count serve() {
        Count iterations = 0;
        for (; !served; ++iterations) host->iterate(true);
        served = false;
        return iterations;
    }

    std::unique_ptr<hosts::Host> host = hosts::make_host();
    std::shared_ptr<void> adapter = host->attach();
    bool served = false;
    mayfly::Conditional_variable signal;
    mayfly::Task<> listener = mayfly::spawn([this] {
        for (;; served = true) signal.wait();
    });
};

/// How often the host is woken for mayfly's sake in `seconds`.
double idle_wake_ups(Count seconds) {
    Attached attached;
    Count turns = 0;
    hosts::loop().on_turn([&] { ++turns; });
    attached.host->after(std::chrono::seconds(seconds), [&] { attached.served = true; });
    attached.serve();
    return static_cast<double>(turns);
}

/// The most iterations of the host that any of `size` notifies took to reach the routine.
double notify_iterations(Count size) {
    Attached attached;
    Count most = 0;
    for (Count i = 0; i < size; ++i) {
        attached.signal.notify_one();
        most = std::max(most, attached.serve());
    }
    return static_cast<double>(most);
}

/// From a request in host code to the end of the iteration that serves it.
double round_trip(std::invocable<Attached&> auto request) {
    Attached attached;
    Meter meter;
    while (meter.next()) {
        request(attached);
        while (!std::exchange(attached.served, false)) attached.host->iterate(false);
    }
    return meter.elapsed_per_operation();
}

double host_post(Count /*size*/) {
    return round_trip([](Attached& attached) { attached.host->post([&] { attached.served = true; }); });
}

double notify(Count /*size*/) {
    return round_trip([](Attached& attached) { attached.signal.notify_one(); });
}

/// `start` arranges for its callback to run `nap` from now.
double median_lateness(Count size, std::invocable<hosts::Host&, hosts::Callback> auto start) {
    Attached attached;
    std::vector<Microseconds> lateness;
    for (Count i = 0; i < size; ++i) {
        start(*attached.host, [&, due = Clock::now() + nap] {
            lateness.emplace_back(Clock::now() - due);
            attached.served = true;
        });
        attached.serve();
    }
    std::ranges::sort(lateness);
    return lateness[lateness.size() / 2].count();
}

double host_timer(Count size) {
    return median_lateness(size,
                           [](hosts::Host& host, hosts::Callback done) { host.after(nap, std::move(done)); });
}

double routine_sleep(Count size) {
    return median_lateness(size, [](hosts::Host& /*host*/, hosts::Callback done) {
        mayfly::spawn([done = std::move(done)] {
            mayfly::sleep_for(nap);
            done();
        }).detach();
    });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(argc, argv,
                       {{"idle_wake_ups", idle_wake_ups},
                        {"notify_iterations", notify_iterations},
                        {"host_post", host_post},
                        {"notify", notify},
                        {"host_timer", host_timer},
                        {"routine_sleep", routine_sleep}});
}
