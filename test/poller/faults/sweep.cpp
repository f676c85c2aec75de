// Plays one scenario again and again, and each time fails the first call that has not yet failed in that way,
// until a run meets none. It prints each fault, so the last lines say which one a crash or a hang came from.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <bitset>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include <fmt/core.h>

#include "scenario.hpp"
#include "support/process.hpp"

namespace sweep {
namespace {

using mayfly::Environment;

/// Each function's calls are counted apart, since how often the loop polls between them is up to chance.
struct Fault {
    std::string_view function;
    int call;
    int error;

    auto operator<=>(const Fault&) const = default;
};

struct Plan {
    bool allocations = false;
    bool lasting = false;  // every call from the first fault on fails too
    std::set<Fault> tried;
};

/// One play of a scenario.
struct Run {
    explicit Run(const Plan& plan) : plan(plan) {}

    int choose(const support::Call& call) {
        // A call that is interrupted for ever is rightly retried for ever.
        if (struck) return plan.lasting && call.errors.front() != EINTR ? call.errors.front() : 0;
        const int count = ++calls[call.name];
        for (const int error : plan.lasting ? call.errors.first(1) : call.errors) {
            const Fault fault{.function = call.name, .call = count, .error = error};
            if (plan.tried.contains(fault)) continue;
            struck = fault;
            return error;
        }
        return 0;
    }

    int decide(const support::Call& call) {
        if ((call.name == support::allocation) != plan.allocations || ended) return 0;
        const bool first = !struck;
        const int error = choose(call);
        if (error == 0) return 0;
        fmt::print("{}\t{}\t{}\n", first ? std::to_string(struck->call) : "then", call.name,
                   strerrorname_np(error));
        const std::lock_guard guard(mutex);
        errors.set(static_cast<std::size_t>(error));
        return error;
    }

    void hear(std::string_view text) {
        const support::Spared unseen;
        const std::lock_guard guard(mutex);
        said += text;
        // Here the library has said what is wrong, and waits for it to pass.
        if (said.find("put off") != std::string::npos || said.find("stay queued") != std::string::npos)
            ended = true;
    }

    const Plan& plan;
    std::map<std::string_view, int> calls;
    std::optional<Fault> struck;
    std::atomic<bool> ended{false};
    std::atomic<int> reported{0};
    std::mutex mutex;
    std::bitset<256> errors;
    std::string said;
};

Run* run = nullptr;
const char* scratch = nullptr;

auto& scenarios() {
    static std::map<std::string_view, const Scenario*> all;
    return all;
}

template <class... Arguments>
[[noreturn]] void give_up(const char* format, Arguments... arguments) {
    dprintf(STDERR_FILENO, format, arguments...);
    _exit(1);
}

void listen_to_stderr() {
    cookie_io_functions_t functions{};
    functions.write = [](void* /*cookie*/, const char* data, std::size_t size) {
        const support::Spared unseen;
        if (run != nullptr) run->hear({data, size});
        return write(STDERR_FILENO, data, size);
    };
    stderr = fopencookie(nullptr, "w", functions);
    std::setvbuf(stderr, nullptr, _IONBF, 0);
}

void handle(const mayfly::Failure& failure) {
    ++run->reported;
    try {
        std::rethrow_exception(failure.error);
    } catch (const Planned&) {  // NOLINT(*-empty-catch): it has been counted
    } catch (...) {
        expect_fault(failure.error);
    }
}

void play(const Scenario& scenario) {
    if (scenario.stage == Stage::usual) {
        const support::Spared unseen;
        Environment::current().on_error(handle);
    }
    try {
        scenario.play();
    } catch (...) {
        expect_fault(std::current_exception());
    }
    if (scenario.stage == Stage::usual) Environment::current().shutdown();
}

/// Returns the first fault that the run met.
std::optional<Fault> play(const Scenario& scenario, const Plan& plan) {
    alarm(100);
    Run current(plan);
    run = &current;
    {
        const support::Injector injector([&](const support::Call& call) { return current.decide(call); });
        std::thread([&] { play(scenario); }).join();
    }
    run = nullptr;
    siginfo_t child{};
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG) == 0) give_up("%s\n", "a child was left behind");
    return current.struck;
}

struct Holdings {
    [[nodiscard]] bool exceeds(const Holdings& before, Stage stage) const {
        return descriptors > before.descriptors ||
               (stage != Stage::abandoning && (blocks > before.blocks || mapped > before.mapped));
    }

    std::ptrdiff_t descriptors = static_cast<std::ptrdiff_t>(support::count_descriptors());
    std::ptrdiff_t blocks = support::live_blocks();
    std::ptrdiff_t mapped = support::live_mapped_bytes();
};

/// What the process makes once and keeps, such as a worker thread, is no leak: only a leak comes again.
std::optional<Fault> play_without_leak(const Scenario& scenario, const Plan& plan) {
    for (auto patience = 1ms;; patience *= 2) {
        const Holdings before;
        const auto fault = play(scenario, plan);
        if (!Holdings().exceeds(before, scenario.stage)) return fault;
        std::this_thread::sleep_for(patience);  // a worker may still be tidying up
        const Holdings after;
        if (!after.exceeds(before, scenario.stage)) return fault;
        if (patience < 1s) continue;
        give_up("leaked %td blocks, %td mapped bytes and %td descriptors\n", after.blocks - before.blocks,
                after.mapped - before.mapped, after.descriptors - before.descriptors);
    }
}

}  // namespace

Scenario::Scenario(std::string_view name, void (*play)(), Stage stage) noexcept : play(play), stage(stage) {
    scenarios().emplace(name, this);
}

void expect(bool holds, std::source_location where) {
    if (!holds) give_up("wrong result at %s:%u\n", where.file_name(), where.line());
}

void expect_fault(const std::exception_ptr& error) try {
    std::rethrow_exception(error);
} catch (const std::bad_alloc&) {
    expect(met_fault() && run->plan.allocations);
} catch (const std::system_error& failure) {
    const std::lock_guard guard(run->mutex);
    if (!run->errors.test(static_cast<std::size_t>(failure.code().value())) ||
        !std::string_view(failure.what()).starts_with("mayfly: "))
        give_up("this does not name the operation and the cause: %s\n", failure.what());
} catch (const std::exception& other) {
    give_up("this does not name the cause: %s\n", other.what());
}

void expect_said(std::string_view text, std::source_location where) {
    const std::lock_guard guard(run->mutex);
    expect(run->said.find(text) != std::string::npos, where);
}

void end_fault() { run->ended = true; }

bool met_fault() {
    const std::lock_guard guard(run->mutex);
    return run->errors.any();
}

int reported() { return run->reported; }

const char* scratch_path() { return scratch; }

}  // namespace sweep

int main(int argc, char** argv) {
    using namespace sweep;
    const std::vector<std::string_view> arguments(argv + 1, argv + argc);
    if (arguments.empty()) {
        for (const auto& [name, scenario] : scenarios()) fmt::print("{}\n", name);
        return 0;
    }
    if (arguments.size() != 4 || !scenarios().contains(arguments[0]))
        give_up("usage: %s [SCENARIO allocations|calls once|lasting SCRATCH_FILE]\n", *argv);
    const support::Spared unseen;
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    listen_to_stderr();
    scratch = argv[4];
    const Scenario& scenario = *scenarios().at(arguments[0]);
    Plan plan{
        .allocations = arguments[1] == "allocations", .lasting = arguments[2] == "lasting", .tried = {}};
    while (const auto fault = play_without_leak(scenario, plan)) plan.tried.insert(*fault);
    // Without memory to note what is abandoned, LeakSanitizer cannot be told that it is meant.
    if (scenario.stage == Stage::abandoning) _exit(0);
}
