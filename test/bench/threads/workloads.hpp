#pragma once

#include <semaphore.h>

#include <array>
#include <concepts>
#include <optional>
#include <thread>
#include <vector>

#include "io/workloads.hpp"

namespace bench {

/// A bounded queue between threads.
template <class Q>
concept ThreadQueue = requires(Q queue, Count item) {
    Q(item);
    queue.send(item);
    queue.close();
    { queue.receive() } -> std::same_as<std::optional<Count>>;
};

/// One thread streams items to the calling one.
template <ThreadQueue Q>
double thread_channel(Count capacity) {
    Meter meter;
    Q queue(capacity);
    std::thread sender([&] {
        for (Count item = 0; meter.next(); ++item) queue.send(item);
        queue.close();
    });
    Count received = 0;
    while (const auto item = queue.receive()) check(*item == received++, "items arrive in order");
    sender.join();
    check(received == meter.total(), "every item arrives");
    return meter.elapsed_per_operation();
}

/// Several threads stream items to the calling one.
template <ThreadQueue Q>
double many_senders(Count senders) {
    constexpr Count each = 20'000;
    Q queue(1024);
    const auto start = Clock::now();
    std::vector<std::jthread> threads;
    threads.reserve(static_cast<std::size_t>(senders));
    for (Count sender = 0; sender < senders; ++sender) {
        threads.emplace_back([&] {
            for (Count item = 0; item < each; ++item) queue.send(item);
        });
    }
    Count sum = 0;
    for (Count i = 0; i < senders * each; ++i) sum += queue.receive().value_or(0);
    check(sum == senders * each * (each - 1) / 2, "every item arrives");
    return Nanoseconds(Clock::now() - start).count() / static_cast<double>(senders * each);
}

/// Another thread posts `batch` callbacks that capture `words` numbers each, and waits until the last has
/// run. `Mailbox::serve` runs the loop until `close`.
template <class Mailbox, std::size_t words = 1>
double post(Count batch) {
    Meter meter;
    Mailbox mailbox;
    struct Progress {
        Count ran = 0;
        Count batch_end = 0;
        sem_t batch_done{};
    } progress;
    sem_init(&progress.batch_done, 0, 0);
    std::thread poster([&] {
        for (Count posted = 0; meter.next(batch); sem_wait(&progress.batch_done)) {
            for (progress.batch_end += batch; posted < progress.batch_end; ++posted) {
                mailbox.post([&progress, captured = std::array<Count, words>{posted}] {
                    check(progress.ran++ == captured[0], "posts run in order");
                    if (progress.ran == progress.batch_end) sem_post(&progress.batch_done);
                });
            }
        }
        mailbox.close();
    });
    mailbox.serve();
    poster.join();
    check(progress.ran == meter.total(), "every post runs");
    return meter.elapsed_per_operation();
}

}  // namespace bench
