// The workloads on Boost.Fiber, with Boost.Context for `resume` and Boost.Coroutine2 for `generator`.
#include <boost/context/fiber.hpp>
#include <boost/coroutine2/coroutine.hpp>
#include <boost/fiber/all.hpp>
#include <chrono>
#include <memory>
#include <utility>

#include "workloads/common.hpp"

namespace {

namespace fibers = boost::fibers;
using bench::Count;

// The pool grows by at most 256 stacks. Unbounded, it doubles, and touches stacks that nobody uses.
fibers::pooled_fixedsize_stack stacks(bench::stack_size, 32, 256);

/// All fibers share a thread, so a condition needs no real mutex.
class UnlockedCondition : public fibers::condition_variable_any {
public:
    void wait() { condition_variable_any::wait(lock_); }
    fibers::cv_status wait_for(std::chrono::microseconds timeout) {
        return condition_variable_any::wait_for(lock_, timeout);
    }

private:
    struct EmptyLock {
        void lock() {}
        void unlock() {}
    } lock_;
};

template <fibers::launch Policy>
struct Boost {
    using Task = fibers::fiber;
    using Condition = UnlockedCondition;
    using Mutex = fibers::mutex;

    static Task spawn(std::invocable auto& body) { return Task(Policy, std::allocator_arg, stacks, body); }
    static void spawn_detached(std::invocable auto& body) { spawn(body).detach(); }
    static void yield() { boost::this_fiber::yield(); }
    static void sleep_for(std::chrono::microseconds duration) { boost::this_fiber::sleep_for(duration); }
    static bool notified_within(Condition& condition, std::chrono::microseconds timeout) {
        return condition.wait_for(timeout) == fibers::cv_status::no_timeout;
    }

    static auto rendezvous_channel() { return fibers::unbuffered_channel<Count>(); }
    static auto buffered_channel(std::size_t capacity) { return fibers::buffered_channel<Count>(capacity); }
    [[gnu::always_inline]] static void send(auto& channel, Count item) { channel.push(item); }

    static boost::context::fiber resumable(auto body) {
        return {std::allocator_arg, stacks, [body](boost::context::fiber&& resumer) {
                    body([&] { resume(resumer); });
                    return std::move(resumer);
                }};
    }
    static void resume(boost::context::fiber& other) { other = std::move(other).resume(); }
    static auto generate(auto body) { return boost::coroutines2::coroutine<Count>::pull_type(stacks, body); }
};

using Posting = Boost<fibers::launch::post>;
using Dispatching = Boost<fibers::launch::dispatch>;  // faster for a lone task, slower for many

}  // namespace

int main(int argc, char** argv) {
    return bench::run_program(argc, argv,
                              bench::with_common_workloads<Posting>({
                                  {"resume", bench::resume<Posting>},
                                  {"generator", bench::generator<Posting>},
                                  {"rendezvous", bench::rendezvous<Posting>},
                                  {"buffered", bench::buffered<Posting>},
                                  {"spawn_singly", bench::spawn_singly<Dispatching>},
                              }));
}
