// usage: model [OPERATIONS [SEED]]
// Runs the programs of SEED and the seeds after it, until that many steps have matched the model.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include <fmt/format.h>

#include "support/forked.hpp"
#include "trace.hpp"

namespace {

using model::Program;

std::string to_string(const model::Event& event) {
    constexpr std::array outcomes{"ok",        "skipped",    "not ready",     "closed",
                                  "Cancelled", "TimedOut",   "TaskCancelled", "BrokenWait",
                                  "Deadlock",  "UsageError", "failed",        "reported"};
    constexpr std::array states{"created", "ready", "running", "suspended", "waiting", "finished", "failed"};
    const auto [outcome, value, chosen] = event.result;
    std::string text =
        fmt::format("at {} s, line {}: {}", event.second, event.line, outcomes[static_cast<int>(outcome)]);
    if (value != 0) text += fmt::format(" {}", value);
    if (chosen != 0) text += fmt::format(" by case {}", chosen);
    for (int slot = 0; slot < model::slots; ++slot) {
        if (const model::State state = event.states[slot]; state != model::State::empty)
            text += fmt::format("; {} is {}", slot, states[static_cast<int>(state)]);
    }
    return text + fmt::format("; waiters {}; buffered {}; permits {}", fmt::join(event.waiters, " "),
                              fmt::join(event.buffered, " "), fmt::join(event.permits, " "));
}

/// The number of events, if the model allows them. Otherwise prints the difference and exits.
std::size_t check(const Program& program) {
    const model::Trace trace = model::run(program);
    const auto difference = model::compare(program, trace);
    if (!difference) return trace.size();
    const auto [index, expected] = *difference;
    for (std::size_t each = 0; each < index; ++each)
        fmt::print(stderr, "both:    {}\n", to_string(trace[each]));
    fmt::print(stderr, "library: {}\n", index < trace.size() ? to_string(trace[index]) : "ends");
    fmt::print(stderr, "model:   {}\n", expected ? to_string(*expected) : "ends");
    std::_Exit(1);
}

/// In a process of its own, so that a crash or a hang can be shrunk like any other failure.
bool fails_apart(const std::function<void()>& test) {
    return support::status_of(support::fork_with([&]() -> bool {
               test();
               std::exit(0);  // lets a sanitizer look for leaks
           })) != 0;
}

bool fails(const Program& program, bool quietly) {
    return fails_apart([&] {
        if (quietly) dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
        alarm(2);
        check(program);
    });
}

}  // namespace

int main(int argc, char** argv) {
    const std::uint64_t operations = argc > 1 ? std::stoull(argv[1]) : 200'000;
    const std::uint64_t first_seed = argc > 2 ? std::stoull(argv[2]) : 1;
    // Shared with the child, to learn how far it got.
    auto& seed = *static_cast<std::uint64_t*>(
        mmap(nullptr, sizeof(std::uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    const bool failed = fails_apart([&] {
        std::uint64_t done = 0;
        for (seed = first_seed; done < operations; ++seed) {
            alarm(120);
            done += check(model::generate(seed));
        }
        fmt::print("{} operations in {} programs match the model\n", done, seed - first_seed);
    });
    if (!failed) return 0;

    fmt::print(stderr, "\nseed {0} failed; replay it with: {1} 1 {0}\n", seed, argv[0]);
    Program program = model::generate(seed);
    const bool fails_alone = fails(program, true);
    if (fails_alone)
        program = model::shrink(program, [](const Program& smaller) { return fails(smaller, true); });
    fmt::print(stderr, "{}:\n{}", fails_alone ? "shrunk" : "it passes by itself", to_string(program));
    fails(program, false);
    return 1;
}
