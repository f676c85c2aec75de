#pragma once

#include <chrono>
#include <condition_variable>
#include <mayfly/mayfly.hpp>

#include "harness/runtime.hpp"

namespace bench {

/// The `Runtime` adapter for mayfly, with every setting at its default.
struct Mayfly {
    using Task = mayfly::Task<void>;
    using Condition = mayfly::Conditional_variable;
    using Mutex = mayfly::Mutex;

    static Task spawn(std::invocable auto& body) { return mayfly::spawn(body); }
    static void spawn_detached(std::invocable auto& body) { mayfly::spawn(body).detach(); }
    static void yield() { mayfly::this_routine::yield(); }
    static void sleep_for(std::chrono::microseconds duration) { mayfly::sleep_for(duration); }
    static bool notified_within(Condition& condition, std::chrono::microseconds timeout) {
        return condition.wait_for(timeout) == std::cv_status::no_timeout;
    }

    static auto rendezvous_channel() { return mayfly::Channel<Count>(0); }
    static auto buffered_channel(Count capacity) { return mayfly::Channel<Count>(capacity); }
    [[gnu::always_inline]] static void send(mayfly::Channel<Count>& channel, Count item) {
        channel.send(item);
    }

    static auto resumable(auto body) {
        return mayfly::Routine([body] { body([] { mayfly::this_routine::suspend(); }); });
    }
    static void resume(mayfly::Routine& routine) { routine.resume(); }
    static auto generate(auto body) { return mayfly::Generator<Count>(body); }
};

}  // namespace bench
