// Overflow, and the switch under stress.

#include <alloca.h>
#include <execinfo.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include <fmt/core.h>

#include <mayfly/conditional_variable.hpp>
#include <mayfly/environment.hpp>
#include <mayfly/routine.hpp>
#include <mayfly/task.hpp>

#include "churn.hpp"
#include "scenario.hpp"
#include "support/actions.hpp"
#include "support/fresh_thread.hpp"
#include "support/process.hpp"

using namespace mayfly;
using namespace support;
using namespace std::chrono_literals;

namespace {

std::atomic<std::size_t> allocations = 0;
volatile std::sig_atomic_t signals = 0;

/// Meson says so at run time, so that choosing a back end recompiles no test.
bool uses_ucontext() {
    const char* back_end = std::getenv("MAYFLY_TEST_SWITCH");  // NOLINT(*-mt-unsafe): there is one thread
    return back_end != nullptr && back_end == std::string_view("ucontext");
}

/// Goes `bytes` down the stack, and calls `then` there.
[[gnu::noinline]] void descend(std::size_t bytes, void (*then)()) {
    std::array<volatile char, 256> frame{};
    bytes > frame.size() ? descend(bytes - frame.size(), then) : then();
    frame.front() = 1;
}

void recurse() { descend(SIZE_MAX, do_nothing); }

[[gnu::noinline]] void use_large_frame() {
    // NOLINTNEXTLINE(*-member-init): only its far end is used
    std::array<volatile char, std::size_t{100} * 1024> frame;
    frame.front() = 1;
}

/// Runs `body` between neighbours, so that beyond its guard lies memory that it could write.
void overflow(void (*body)(), std::string_view name = "parser") {
    std::array<Routine, 12> routines;
    for (Routine& routine : routines) {
        routine = Routine([] { this_routine::suspend(); }, {.name = name, .stack_size = 65'536});
        routine.resume();
    }
    Routine& chosen = routines[6];
    chosen.resume();
    chosen.reset(body);
    chosen.resume();
}

const Scenario endless("endless recursion", [] { overflow(recurse); });
const Scenario large("large frame", [] { overflow([] { descend(40'000, use_large_frame); }); });
const Scenario hostile("overflow with a hostile name",
                       [] { overflow(recurse, "{}%n\n" + std::string(9000, '\x1b')); });

const Scenario threaded("overflow on another thread", [] {
    this_routine::yield();
    on_fresh_thread([] { overflow(recurse); });
});

const Scenario switching("overflow while switching", [] {
    const auto deepen = [] {
        for (;;) {
            *static_cast<volatile char*>(alloca(1)) = 1;
            this_routine::yield();
        }
    };
    const auto parser = spawn(deepen, {.name = "parser", .stack_size = 65'536});
    for (;;) this_routine::yield();
});

const Scenario trimmed("overflow on a stack that was given back", [] {
    std::vector<Routine> routines(200);
    for (Routine& routine : routines) routine = Routine(do_nothing, {.stack_size = 65'536});
    for (Routine& routine : routines) routine.resume();
    std::erase_if(routines, [](const Routine& routine) { return routine.id() % 4 != 0; });
    Environment::current().trim();
    for (int i = 0; i < 30; ++i) routines.emplace_back(do_nothing, Options{.stack_size = 65'536}).resume();
    overflow(recurse);
});

const Scenario other_fault("a fault that is no overflow", [] {
    overflow([] {
        static const int constant = 0;
        *const_cast<volatile int*>(&constant) = 1;
    });
});

const Scenario sent("SIGSEGV is sent", [] { overflow([] { kill(getpid(), SIGSEGV); }); });

const Scenario own_handler("the program handles SIGSEGV", [] {
    static_cast<void>(std::signal(SIGSEGV, [](int) { _exit(7); }));
    overflow([] { kill(getpid(), SIGSEGV); });
});

const Scenario trace("backtrace", [] {
    const auto depth = [] {
        std::array<void*, 200> frames{};
        return backtrace(frames.data(), frames.size());
    };
    static const auto show = [depth] { Routine([depth] { fmt::print("{}\n", depth()); }).resume(); };
    show();
    descend(25'600, [] { show(); });
});

const Scenario storm("switches under a storm of signals", [] {
    static_cast<void>(std::signal(SIGPROF, [](int) {
        descend(4096, do_nothing);
        signals = 1;
    }));
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGPROF;
    timer_t timer{};
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    const itimerspec often{.it_interval = {0, 100'000}, .it_value = {0, 100'000}};
    timer_settime(timer, 0, &often, nullptr);

    const int rounds = emulated() || uses_ucontext() ? 100'000 : 2'500'000;
    const auto churner = [rounds](std::uint64_t seed, void (*between)()) {
        return spawn([=] { return churn(seed, rounds, between) == churn(seed, rounds, do_nothing); });
    };
    const auto yield = [] { this_routine::yield(); };
    // Routines that stop at the same place, that stop elsewhere, and that start and end.
    std::array tasks{churner(1, yield), churner(2, yield), churner(3, [] { sleep_for(0s); }), churner(4, [] {
                         static int count = 0;
                         ++count % 100 == 0 ? spawn(do_nothing).join() : this_routine::yield();
                     })};
    fmt::print("intact {}, ", std::ranges::count_if(tasks, &Task<bool>::join));
    fmt::print("signalled {}\n", signals != 0);
    timer_delete(timer);
});

const Scenario masks("routines change the signal mask", [] {
    const auto change = [](int how) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, SIGUSR2);
        pthread_sigmask(how, &set, nullptr);
    };
    const auto show = [] {
        sigset_t mask;
        pthread_sigmask(SIG_BLOCK, nullptr, &mask);
        std::puts(sigismember(&mask, SIGUSR2) == 1 ? "blocked" : "open");
    };
    Routine routine([&] {
        show();
        change(SIG_UNBLOCK);
        this_routine::suspend();
        show();
        change(SIG_UNBLOCK);
    });
    for (int turn = 0; turn < 2; ++turn) {
        change(SIG_BLOCK);
        routine.resume();
        static_cast<void>(Environment::current().dump());
        show();
    }
});

const Scenario hand_offs("hand-offs", [] {
    Conditional_variable condition;
    const auto partner = spawn([&] {
        for (;; condition.notify_one()) condition.wait_for(10min);
    });
    const auto hand_off = [&](int rounds) {
        for (int i = 0; i < rounds; ++i) {
            this_routine::yield();
            condition.notify_one();
            condition.wait();
        }
    };
    hand_off(10);
    // The clock is a system call only on machines whose vDSO cannot read it.
    // The ucontext back end cannot switch without setting the signal mask.
    filter_system_calls({
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, uses_ucontext() ? SYS_rt_sigprocmask : ~0U, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    });
    const std::size_t before = allocations;
    hand_off(200'000);
    syscall(SYS_exit_group, before != 0 && allocations == before ? 0 : 1);
});

}  // namespace

// Under a sanitizer these would hide its checks.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
[[gnu::noinline]] void* operator new(std::size_t size) {
    ++allocations;
    if (void* block = std::malloc(size)) return block;
    throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }
#endif
