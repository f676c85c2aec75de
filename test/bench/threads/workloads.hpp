#pragma once

#include <semaphore.h>

#include <concepts>
#include <optional>
#include <thread>

#include "harness/program.hpp"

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

/// Another thread posts `batch` callbacks, and waits until the last has run. `Mailbox::serve` runs the loop
/// until `close`.
template <class Mailbox>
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
                mailbox.post([&progress, posted] {
                    check(progress.ran++ == posted, "posts run in order");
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
