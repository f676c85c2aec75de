// What can be seen only from outside a process. The programs are in scenarios/.

#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "support/catch.hpp"
#include "support/process.hpp"
#include "support/reports.hpp"

using namespace support;

namespace {

Outcome play(const std::string& scenario, const std::string& kernel = "this-kernel") {
    // A sanitizer's own SIGSEGV handler would make the library stand aside.
    return run_built({SCENARIOS, scenario, kernel},
                     {"ASAN_OPTIONS=handle_segv=0", "TSAN_OPTIONS=handle_segv=0"});
}

/// The output of a scenario that must end well and report nothing.
std::string output_of(const std::string& scenario, const std::string& kernel = "this-kernel") {
    const Outcome run = play(scenario, kernel);
    CHECK(run.err == "");  // NOLINT(*-container-size-empty): shows the text on failure
    CHECK(run.status == 0);
    return run.out;
}

bool has_guard_regions() { return madvise(nullptr, 0, 102) == 0; }

bool mappings_suffice_for_mprotect() {
    long most = 0;
    std::ifstream("/proc/sys/vm/max_map_count") >> most;
    return most > 201'000;
}

void check_overflows(const std::string& kernel) {
    const std::string scenario =
        GENERATE("endless recursion", "large frame", "overflow on another thread", "overflow while switching",
                 "overflow on a stack that was given back");
    CAPTURE(scenario, kernel);
    const Outcome run = play(scenario, kernel);
    CHECK(run.status == -SIGSEGV);
    CHECK_THAT(headlines(run.err),
               Catch::Matchers::Matches("mayfly: routine [0-9]+ \"parser\" overflowed its 64 KiB stack; "
                                        "give it more with Options::stack_size\n"));
}

}  // namespace

TEST_CASE("an overflow stops at the guard, and names the routine") { check_overflows("this-kernel"); }

TEST_CASE("stacks are guarded on a kernel that refuses guard regions, or only pretends to have them") {
    check_overflows(GENERATE("old-kernel", "lying-kernel"));
}

TEST_CASE("a hostile name stays text in the overflow report") {
    const Outcome run = play("overflow with a hostile name");
    CHECK_THAT(run.err, contains(R"("{}%n\n\x1b)") && contains("overflowed"));
    CHECK(std::ranges::count_if(headlines(run.err), [](char c) { return c < ' '; }) == 1);
}

TEST_CASE("other causes of SIGSEGV end the process as they always would") {
    const Outcome run = play(GENERATE("a fault that is no overflow", "SIGSEGV is sent"));
    CHECK(run.status == -SIGSEGV);
    CHECK(run.err.empty());
    CHECK(play("the program handles SIGSEGV").status == 7);
}

TEST_CASE("a backtrace ends at the routine's entry, however deep its resumer is") {
    const std::string depths = output_of("backtrace");
    const int depth = std::stoi(depths);
    CHECK(depth >= 3);
    CHECK(depth < 20);
    CHECK(depths == std::to_string(depth) + "\n" + std::to_string(depth) + "\n");
}

TEST_CASE("a long run of switches under a fast timer signal leave registers and memory intact") {
    CHECK(output_of("switches under a storm of signals") == "intact 4, signalled true\n");
}

TEST_CASE("the signal mask is the thread's, whichever routine changes it") {
    CHECK(output_of("routines change the signal mask") == "blocked\nopen\nblocked\nopen\n");
}

// A sanitizer needs descriptors, memory and system calls of its own, so its builds leave out this tag.

TEST_CASE("with no descriptors, first use throws, leaks nothing and can be tried again", "[unsanitized]") {
    CHECK_THAT(output_of("no descriptors"), contains("epoll_create1: Too many open files") &&
                                                contains("timerfd_create: Too many open files") &&
                                                contains("eventfd: Too many open files") &&
                                                contains("took 3\n"));
}

TEST_CASE("hand-offs make no system call and no allocation", "[unsanitized]") {
    CHECK(play("hand-offs").status == 0);
}

TEST_CASE("100,000 routines park or are refused with the cause, and their memory goes back",
          "[unsanitized]") {
    const std::string kernel = GENERATE("this-kernel", "old-kernel");
    const bool fits = (kernel == "this-kernel" && has_guard_regions()) || mappings_suffice_for_mprotect();
    CHECK_THAT(output_of("a burst", kernel),
               contains(fits ? "all parked" : "vm.max_map_count") &&
                   contains("all ended: true\nkept for now: true\ngiven back: true\nquiet again: true\n"));
}

TEST_CASE("a few scattered tasks do not pin the memory of all that ended", "[unsanitized]") {
    CHECK(output_of("a few survivors") == "taken: true\ngiven back: true\nintact: true\n");
}

TEST_CASE("the memory of names and routine locals goes back too", "[unsanitized]") {
    CHECK(output_of("names and locals") == "given back: true\n");
}

TEST_CASE("with no address space, creation throws while routines and timers go on", "[unsanitized]") {
    CHECK_THAT(output_of("no address space"),
               contains("out of address space") && contains("all ended: true\nanother size: true\n"));
}

TEST_CASE("by default a failure is printed as text, and the other routines run on") {
    const Outcome run = play("the default handler");
    CHECK(headlines(run.err) == R"(mayfly: routine 1 "a\"b" failed: "{} %s\n\x1b")" + std::string("\n"));
    CHECK(run.out == "slept\n");
}

TEST_CASE("an error handler that throws loses neither exception") {
    const Outcome run = play("a handler that throws");
    CHECK_THAT(run.err, contains("\"boom\"") && contains("\"again\""));
    CHECK(run.out == "slept\n");
}

TEST_CASE("a destructor that cannot finish says why and aborts") {
    const auto [scenario, reason] = GENERATE(table<std::string, std::string>({
        {"a deadlock in a destructor", "\"stubborn\": waiting on Conditional_variable"},
        {"a live handle destroyed on another thread", "another thread"},
    }));
    const Outcome run = play(scenario);
    CHECK(run.status == -SIGABRT);
    CHECK_THAT(run.err, contains(reason));
}

TEST_CASE("a dropped routine that keeps suspending inside a shield is named") {
    const Outcome run = play("a dropped routine keeps suspending inside a shield");
    CHECK(run.status == 0);
    CHECK_THAT(run.err, contains(R"("stubborn" is being destroyed, but keeps suspending)"));
}

TEST_CASE("thread exit reports the detached tasks that it abandons, and runs none of them") {
    const Outcome run = play("a thread abandons detached tasks");
    CHECK(run.status == 0);
    CHECK(run.out.empty());
    CHECK_THAT(run.err, contains(R"(2 detached tasks: routine 1 "parked", routine 2 "queued")"));
}

TEST_CASE("exit runs no routine code, and globals are destroyed safely after it") {
    const std::string scenario = GENERATE("main returns", "exit from a routine", "exit from a callback");
    CAPTURE(scenario);
    CHECK(output_of(scenario).empty());
}

TEST_CASE("exit on another thread destroys this one's globals safely") {
    // The leak checker cannot see the parked frames of a thread that is still alive.
    const Outcome run = run_built({SCENARIOS, "exit from another thread"}, {"ASAN_OPTIONS=detect_leaks=0"});
    CHECK(run.status == 0);
    CHECK((run.out + run.err).empty());
}

TEST_CASE("exit leaves a thread that waits on a static ThreadChannel waiting") {
    CHECK(output_of("exit while a thread waits on a static channel") == "1\n");
}

TEST_CASE("pthread_exit in a routine or a scope aborts, and says why") {
    const Outcome run = play(GENERATE("pthread_exit in a routine", "pthread_exit in a scope"));
    CHECK(run.status == -SIGABRT);
    CHECK_THAT(run.err, contains("mayfly: pthread_exit"));
}

TEST_CASE("a failure that outlasts its thread is either rethrown or printed at exit, once") {
    const Outcome run = play("failures outlast their thread");
    CHECK(run.out == "joined\nchild: 0\n");
    CHECK_THAT(headlines(run.err),
               Catch::Matchers::Matches("mayfly: routine [0-9]+ \"forgotten\" failed: \"forgotten\"\n"));
}

TEST_CASE("a global's destructor may still use routines") {
    CHECK(output_of("a global's destructor uses routines") == "slept\n");
}

TEST_CASE("a child forked before first use runs routines normally") {
    CHECK(output_of("fork before first use") == "slept\nchild: 0\n");
}

TEST_CASE("a forked child neither runs nor unwinds what it inherited, and the parent goes on") {
    CHECK(output_of("fork with routines") ==
          "refused\nrefused\nrefused\nchild: 0\nthe parent's routine\nthe parent's timer\nwaiters: 1\n");
    CHECK(output_of("fork in a routine") == "slept\nchild: 0\n");
}
