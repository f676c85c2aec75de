// One routine from start to failure, with its state after each step.

#include <stdexcept>
#include <string_view>

#include <fmt/core.h>

#include <mayfly/mayfly.hpp>

int main() {
    mayfly::Routine routine(
        [] {
            fmt::print("  routine: started, suspending\n");
            mayfly::this_routine::suspend();
            fmt::print("  routine: resumed, yielding\n");
            mayfly::this_routine::yield();
            fmt::print("  routine: picked up by the loop, returning\n");
        },
        {.name = "example"});
    const auto show = [&](std::string_view step) {
        fmt::print("after {}: {}\n", step, to_string(routine.state()));
    };

    show("construction");
    routine.resume();
    show("resume");
    routine.resume();
    show("resume");
    mayfly::EventLoop::current().loop();
    show("loop");

    routine.reset([] { throw std::runtime_error("out of coffee"); });
    show("reset");
    try {
        routine.resume();
    } catch (const std::runtime_error& error) {
        fmt::print("  resume threw: {}\n", error.what());
    }
    show("resume");
}
