// Workloads on condition variables, locks and channels. Figures are nanoseconds per operation.
#pragma once

#include <chrono>
#include <mutex>
#include <optional>

#include "harness/random_durations.hpp"
#include "harness/runtime.hpp"

namespace bench {

/// A timeout that no run reaches.
inline constexpr std::chrono::seconds long_timeout{10};

/// Timeouts on both sides of `long_timeout`.
inline RandomDurations scattered_timeouts() { return {long_timeout / 2, long_timeout * 3 / 2}; }

/// Returns `measure()`, called while `size` other routines are in timed waits with scattered timeouts.
template <Runtime R>
double among_timed_waits(Count size, std::invocable auto measure) {
    auto timeouts = scattered_timeouts();
    return among_parked<R>(
        size, [&](auto& release) { R::notified_within(release, timeouts.next()); }, measure);
}

/// One pass of the turn between a producer and a consumer, who park with `wait(condition)`.
template <Runtime R>
double pass_turns(std::invocable<typename R::Condition&> auto wait) {
    constexpr Count turns_per_item = 2;
    typename R::Condition filled;
    typename R::Condition emptied;
    std::optional<Count> slot;
    bool finished = false;
    Count sum = 0;
    Meter meter;
    auto producer = [&] {
        for (Count item = 0; meter.next(turns_per_item); ++item) {
            slot = item;
            filled.notify_one();
            while (slot) wait(emptied);
        }
        finished = true;
        filled.notify_one();
    };
    auto consumer = [&] {
        while (true) {
            while (!slot && !finished) wait(filled);
            if (!slot) return;
            sum += *slot;
            slot.reset();
            emptied.notify_one();
        }
    };
    run_pair<R>(producer, consumer);
    check(sum == sum_below(meter.total() / turns_per_item), "every item is handed over once");
    return meter.elapsed_per_operation();
}

/// One pass of the turn, with plain waits.
template <Runtime R>
double hand_off(Count /*size*/) {
    return pass_turns<R>([](auto& condition) { condition.wait(); });
}

/// One pass of the turn with timed waits, beside `size` other timed waits.
template <Runtime R>
double timed_hand_off(Count size) {
    return among_timed_waits<R>(size, [] {
        return pass_turns<R>(
            [](auto& condition) { check(R::notified_within(condition, long_timeout), "no wait times out"); });
    });
}

/// One of `size` waiters woken by `notify_all`, and its next wait.
template <Runtime R>
double broadcast(Count size) {
    typename R::Condition news;
    typename R::Condition all_waiting;
    Count waiting = 0;
    Count wakes = 0;
    Meter meter(size);
    auto listener = [&] {
        while (!meter.over()) {
            if (++waiting == size) all_waiting.notify_one();
            news.wait();
            ++wakes;
        }
    };
    Crowd<R> crowd;
    crowd.spawn(size, listener);
    all_waiting.wait();
    while (meter.next(size)) {
        waiting = 0;
        news.notify_all();
        all_waiting.wait();
    }
    news.notify_all();  // lets them end
    crowd.join();
    check(wakes == meter.total() + size, "each broadcast wakes every waiter once");
    return meter.elapsed_per_operation();
}

/// One lock, yield and unlock, among `size` routines. On one thread only a holder that yields is contended.
template <Runtime R, class Lock = R::Mutex>
double contended(Count size) {
    Lock lock;
    Count entries = 0;
    Meter meter(size);
    run_crowd<R>(size, [&] {
        while (meter.next()) {
            const std::lock_guard held(lock);
            const Count before = entries;
            R::yield();
            entries = before + 1;
        }
    });
    check(entries == meter.total(), "the lock has one holder at a time");
    return meter.elapsed_per_operation();
}

/// One item through `channel`, from one of `senders` routines to a range-for in another.
template <Runtime R>
double stream_through(auto& channel, Count senders = 1) {
    Meter meter(senders);
    Count sum = 0;
    auto receiver = [&] {
        for (const Count item : channel) sum += item;
    };
    auto receiving = R::spawn(receiver);
    run_crowd<R>(senders, [&] {
        while (meter.next()) R::send(channel, meter.total() - 1);
    });
    channel.close();
    receiving.join();
    check(sum == sum_below(meter.total()), "every item arrives once");
    return meter.elapsed_per_operation();
}

/// One item through a channel with no buffer, from one of `size` senders.
template <Runtime R>
double rendezvous(Count size) {
    auto channel = R::rendezvous_channel();
    return stream_through<R>(channel, size);
}

/// One item through a channel of capacity `size`.
template <Runtime R>
double buffered(Count size) {
    auto channel = R::buffered_channel(static_cast<std::size_t>(size));
    return stream_through<R>(channel);
}

}  // namespace bench
