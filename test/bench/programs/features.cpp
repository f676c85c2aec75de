// The features of routine/ and sync/ that no peer's row covers. Figures are nanoseconds per operation.
#include <array>
#include <chrono>
#include <deque>
#include <shared_mutex>
#include <stdexcept>
#include <vector>

#include "programs/mayfly_runtime.hpp"
#include "workloads/waiting.hpp"

namespace bench {
namespace {

using mayfly::this_routine::yield;

/// Times `operation(done)`, which does `batch` operations and adds each to `done`.
double counted(Count batch, std::invocable<Count&> auto operation) {
    Count done = 0;
    Meter meter(batch);
    while (meter.next(batch)) operation(done);
    check(done == meter.total(), "every operation happens once");
    return meter.elapsed_per_operation();
}

/// One of 100 tasks that are alive together. `spawn_one(group, done, index)` starts each.
double in_groups(auto spawn_one) {
    constexpr Count alive = 100;
    return counted(alive, [&](Count& done) {
        mayfly::TaskGroup group;
        for (Count index = 0; index < alive; ++index) spawn_one(group, done, index);
        group.join();
    });
}

template <std::size_t bytes>
double capture(Count /*size*/) {
    std::array<char, bytes> cargo{};
    cargo.back() = 1;
    return in_groups([&](auto& group, Count& done, Count /*index*/) {
        group.spawn([cargo, &done] { yield(), done += cargo.back(); });
    });
}

double named(Count /*size*/) {
    return in_groups([](auto& group, Count& done, Count /*index*/) {
        group.spawn([&] { yield(), ++done; }, {.name = "client"});
    });
}

[[gnu::noinline]] Count yield_at_depth(Count kibibytes) {
    std::array<volatile char, 1000> frame;  // NOLINT(*-member-init): one byte touches it
    frame[0] = 1;
    kibibytes == 0 ? yield() : static_cast<void>(yield_at_depth(kibibytes - 1));
    return frame[0];
}

double deep_stack(Count kibibytes) {
    return in_groups([=](auto& group, Count& done, Count /*index*/) {
        group.spawn([=, &done] { done += yield_at_depth(kibibytes); });
    });
}

double stack_sizes(Count sizes) {
    Count turn = 0;
    return in_groups([&](auto& group, Count& done, Count /*index*/) {
        const auto size = static_cast<std::size_t>(16 + (4 * (turn++ % sizes))) * 1024;
        group.spawn([&] { yield(), ++done; }, {.stack_size = size});
    });
}

double routine(Count /*size*/) {
    return counted(1, [](Count& done) { mayfly::Routine([&] { ++done; }).resume(); });
}

double generator(Count items) {
    return counted(1, [=](Count& done) {
        Count sum = 0;
        const auto body = [=](auto& give) {
            for (Count item = 0; item < items; ++item) give(item);
        };
        for (const Count item : mayfly::Generator<Count>(body)) sum += item;
        done += sum == sum_below(items) ? 1 : 0;
    });
}

template <std::size_t bytes>
double messages(Count capacity) {
    using Message = std::array<char, bytes>;
    mayfly::Channel<Message> channel(capacity);
    Meter meter;
    Count received = 0;
    const auto sender = [&] {
        Message message{};
        message.back() = 1;
        while (meter.next()) channel.send(message);
        channel.close();
    };
    run_pair<Mayfly>(sender, [&] {
        while (const auto message = channel.receive()) received += message->back();
    });
    check(received == meter.total(), "every message arrives once");
    return meter.elapsed_per_operation();
}

double future(Count /*size*/) {
    return counted(1, [](Count& done) {
        mayfly::Promise<Count> promise;
        auto result = promise.get_future();
        mayfly::spawn([&] { promise.set_value(1); }).detach();
        done += result.get();
    });
}

double latch(Count /*size*/) {
    std::optional<mayfly::Latch> gate;
    return in_groups([&](auto& group, Count& done, Count index) {
        if (index == 0) gate.emplace(100);
        group.spawn([&] { gate->arrive_and_wait(), ++done; });
    });
}

double readers(Count size) {
    mayfly::SharedMutex mutex;
    Meter meter(size);
    run_crowd<Mayfly>(size, [&] {
        while (meter.next()) {
            const std::shared_lock held(mutex);
            yield();
        }
    });
    check(mutex.try_lock(), "every reader lets go");
    mutex.unlock();
    return meter.elapsed_per_operation();
}

double waker(Count /*size*/) {
    return counted(1, [](Count& done) {
        mayfly::Wait wait("a waker");
        const mayfly::WakerClause clause(wait);
        clause.waker().wake();
        done += wait.park() ? 1 : 0;
    });
}

double locals(Count size) {
    std::deque<mayfly::RoutineLocal<Count>> variables(static_cast<std::size_t>(size));
    return counted(size, [&](Count& done) {
        for (auto& variable : variables) done += ++*variable > 0 ? 1 : 0;
    });
}

double first_local(Count /*size*/) {
    mayfly::RoutineLocal<Count> variable;
    return in_groups([&](auto& group, Count& done, Count /*index*/) {
        group.spawn([&] { yield(), done += ++*variable; });
    });
}

/// A `throw` and `catch` with no routine, which is the floor for the next two.
double bare_throw(Count /*size*/) {
    return counted(1, [](Count& done) {
        try {
            throw std::runtime_error("expected");
        } catch (const std::runtime_error&) {
            ++done;
        }
    });
}

double failure(Count /*size*/) {
    return counted(1, [](Count& done) {
        try {
            mayfly::spawn([] { throw std::runtime_error("expected"); }).join();
        } catch (const std::runtime_error&) {
            ++done;
        }
    });
}

double timed_out(Count /*size*/) {
    return counted(1, [](Count& done) {
        try {
            mayfly::with_timeout(std::chrono::seconds(0), mayfly::checkpoint);
        } catch (const mayfly::TimedOut&) {
            ++done;
        }
    });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(argc, argv,
                       {
                           {"capture_8", capture<8>},
                           {"capture_512", capture<512>},
                           {"capture_4k", capture<4096>},
                           {"named", named},
                           {"deep_stack", deep_stack},
                           {"stack_sizes", stack_sizes},
                           {"routine", routine},
                           {"generator", generator},
                           {"messages_64", messages<64>},
                           {"messages_4k", messages<4096>},
                           {"future", future},
                           {"latch", latch},
                           {"readers", readers},
                           {"waker", waker},
                           {"locals", locals},
                           {"first_local", first_local},
                           {"bare_throw", bare_throw},
                           {"failure", failure},
                           {"timed_out", timed_out},
                       });
}
