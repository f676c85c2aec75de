// The workloads on State Threads.
#include <st.h>

#include <cerrno>
#include <chrono>
#include <memory>
#include <system_error>
#include <type_traits>

#include "workloads/common.hpp"

namespace {

template <class Handle, int (*Destroy)(Handle)>
using Owned =
    std::unique_ptr<std::remove_pointer_t<Handle>, std::integral_constant<int (*)(Handle), Destroy>>;

struct StateThreads {
    struct Task {
        st_thread_t thread = nullptr;
        void join() const { st_thread_join(thread, nullptr); }
    };

    struct Condition {
        Owned<st_cond_t, st_cond_destroy> handle{st_cond_new()};
        void wait() const { st_cond_wait(handle.get()); }
        void notify_one() const { st_cond_signal(handle.get()); }
        void notify_all() const { st_cond_broadcast(handle.get()); }
    };

    struct Mutex {
        Owned<st_mutex_t, st_mutex_destroy> handle{st_mutex_new()};
        void lock() const { st_mutex_lock(handle.get()); }
        void unlock() const { st_mutex_unlock(handle.get()); }
    };

    template <std::invocable Body>
    static Task spawn(Body& body, bool joinable = true) {
        const auto start = [](void* address) -> void* {
            (*static_cast<Body*>(address))();
            return nullptr;
        };
        const Task task{st_thread_create(start, &body, joinable ? 1 : 0, bench::stack_size)};
        if (task.thread == nullptr)
            throw std::system_error(errno, std::generic_category(), "st_thread_create");
        return task;
    }

    static void spawn_detached(std::invocable auto& body) { spawn(body, /*joinable=*/false); }
    static void yield();
    static void sleep_for(std::chrono::microseconds duration) { st_usleep(ticks(duration)); }
    static bool notified_within(Condition& condition, std::chrono::microseconds timeout) {
        return st_cond_timedwait(condition.handle.get(), ticks(timeout)) == 0;
    }
    static st_utime_t ticks(std::chrono::microseconds time) { return static_cast<st_utime_t>(time.count()); }
};

// State Threads has no yield, and a sleep of no time makes a system call. It is faster to queue a
// go-between, which wakes those who yielded when its turn comes.
StateThreads::Condition yielders;
StateThreads::Condition someone_yielded;

void StateThreads::yield() {
    someone_yielded.notify_one();
    yielders.wait();
}

[[noreturn]] void wake_yielders() {
    while (true) {
        someone_yielded.wait();
        yielders.notify_all();
    }
}

/// Random stack offsets spread a crowd over the cache, but cost memory and slow the making of new stacks.
template <bench::Workload Run>
double staggered(bench::Count size) {
    st_randomize_stacks(1);
    return Run(size);
}

}  // namespace

int main(int argc, char** argv) {
    // The default event system is select, whose timeouts are in microseconds; epoll's are in milliseconds.
    bench::check(st_init() == 0, "State Threads starts");
    auto go_between = [] { wake_yielders(); };
    StateThreads::spawn_detached(go_between);
    st_usleep(0);  // lets the go-between reach its wait
    return bench::run_program(argc, argv,
                              bench::with_common_workloads<StateThreads>({
                                  {"yield", staggered<bench::yield<StateThreads>>},
                                  {"timed_hand_off", staggered<bench::timed_hand_off<StateThreads>>},
                                  {"broadcast", staggered<bench::broadcast<StateThreads>>},
                                  {"spawn_batch", staggered<bench::spawn_batch<StateThreads>>},
                                  {"sleepers", staggered<bench::sleepers<StateThreads>>},
                              }));
}
