// Seeded mixes of every way to wait, against what must hold whatever the order.

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <mutex>
#include <numeric>
#include <random>
#include <shared_mutex>
#include <vector>

#include <mayfly/mayfly.hpp>

#include "support/actions.hpp"
#include "support/catch.hpp"

using namespace mayfly;
using namespace support;

namespace {

using Box = std::unique_ptr<int>;

/// Runs a step many times over in many routines, under random timeouts, while routines are cancelled and
/// replaced at random.
class Storm {
public:
    explicit Storm(unsigned seed) : random_(seed) {}

    std::size_t below(std::size_t limit) { return random_() % limit; }
    std::chrono::microseconds moment() { return std::chrono::microseconds(below(3) == 0 ? 0 : below(100)); }
    void dawdle() {
        for (auto turns = below(3); turns != 0; --turns) this_routine::yield();
    }

    void run(const std::function<void()>& step, const std::function<void(int)>& meddle = [](int) {}) {
        const auto work = [&] {
            for (;; dawdle()) {
                try {
                    below(4) == 0 ? with_timeout(moment(), step) : step();
                } catch (const TimedOut&) {  // NOLINT(*-empty-catch): one more way for a step to end
                }
            }
        };
        // Advanced each turn, so that timeouts do not depend on the speed of the machine.
        testing::VirtualClock clock;
        scope([&](Scope& s) {
            std::array<Child, 10> workers;
            for (Child& worker : workers) worker = s.spawn(work);
            for (int round = 0; round < rounds; ++round) {
                for (int turn = 0; turn < 3; ++turn) this_routine::yield(), clock.advance(10us);
                meddle(round);
                std::exchange(workers.at(below(workers.size())), s.spawn(work)).cancel();
            }
            s.cancel();
        });
    }

    static constexpr int rounds = 150;

private:
    std::mt19937 random_;
};

/// A mutex that is taken in one mode, and that checks exclusion and gives up on a livelock.
class Watched {
public:
    struct Shared {
        SharedMutex mutex;
        int readers = 0;
        int writers = 0;
        int attempts = 0;
    };

    Watched(Shared& state, bool reads) : state_(&state), reads_(reads) {}

    void lock() {
        if (++state_->attempts > 100'000) fail_with("livelock");
        reads_ ? state_->mutex.lock_shared() : state_->mutex.lock();
        entered(true);
    }
    bool try_lock() { return entered(reads_ ? state_->mutex.try_lock_shared() : state_->mutex.try_lock()); }
    bool try_lock_for(std::chrono::microseconds span) {
        return entered(reads_ ? state_->mutex.try_lock_shared_for(span) : state_->mutex.try_lock_for(span));
    }
    void unlock() {
        --(reads_ ? state_->readers : state_->writers);
        reads_ ? state_->mutex.unlock_shared() : state_->mutex.unlock();
    }

private:
    bool entered(bool locked) {
        if (!locked) return false;
        if (state_->writers != 0 || (!reads_ && state_->readers != 0))
            fail_with("two routines hold the mutex");
        ++(reads_ ? state_->readers : state_->writers);
        return true;
    }

    Shared* state_;
    bool reads_;
};

using Mutexes = std::array<Watched::Shared, 3>;

/// All of them, in a random order and, if `mixed`, in random modes.
std::array<Watched, 3> shuffled(Mutexes& mutexes, Storm& storm, bool mixed) {
    const auto first = storm.below(3);
    const auto stride = 1 + storm.below(2);
    const auto at = [&](std::size_t index) {
        return Watched(mutexes.at((first + (index * stride)) % 3), mixed && storm.below(2) == 0);
    };
    return {at(0), at(1), at(2)};
}

/// Channels, and a record of what has gone in and come out.
struct Traffic {
    explicit Traffic(Storm& storm) : storm(storm) {
        for (const int capacity : {0, 0, 1, 5}) channels.emplace_back(capacity);
    }

    Channel<Box>& any() { return channels[storm.below(channels.size())]; }

    void step() {
        const auto keep = [&](std::optional<Box> value) {
            if (value) received.push_back(**value);
        };
        const int number = next++;
        Box value = std::make_unique<int>(number);
        bool sent = false;
        const OnExit account([&] {
            if (sent) accepted.push_back(number);
            if (sent == (value != nullptr)) FAIL_CHECK("a value is in two places or in none");
        });
        const auto mark = [&] { sent = true; };
        try {
            switch (storm.below(8)) {
                case 0: any().send(std::move(value)), mark(); break;
                case 1: sent = any().try_send(std::move(value)) == ChannelStatus::ok; break;
                case 2: sent = any().send_for(std::move(value), storm.moment()) == ChannelStatus::ok; break;
                case 3: keep(any().receive()); break;
                case 4: keep(any().try_receive().value); break;
                case 5: keep(any().receive_for(storm.moment()).value); break;
                case 6:
                    select(on_send(any(), value, mark), on_receive(any(), keep), on_default([] {}));
                    break;
                default:
                    select(on_receive(any(), keep), on_send(any(), value, mark), on_receive(any(), keep),
                           on_send(any(), value, mark), on_timeout(storm.moment(), [] {}));
            }
        } catch (const ChannelClosed&) {  // NOLINT(*-empty-catch): the value is accounted for above
        }
    }

    Storm& storm;
    std::deque<Channel<Box>> channels;
    std::vector<int> accepted;
    std::vector<int> received;
    int next = 0;
};

}  // namespace

TEST_CASE("every value that a channel accepts is delivered exactly once, and no other") {
    std::size_t delivered = 0;
    for (unsigned seed = 0; seed < 30; ++seed) {
        CAPTURE(seed);
        Storm storm(seed);
        Traffic traffic(storm);
        storm.run([&] { traffic.step(); },
                  [&](int round) {
                      if (round > Storm::rounds / 2 && storm.below(20) == 0) traffic.any().close();
                  });
        for (auto& channel : traffic.channels) {
            channel.close();
            for (const Box& value : channel) traffic.received.push_back(*value);
        }
        std::ranges::sort(traffic.accepted);
        std::ranges::sort(traffic.received);
        REQUIRE(traffic.received == traffic.accepted);
        delivered += traffic.received.size();
    }
    CHECK(delivered > 1000);
}

TEST_CASE("no permit is lost or made") {
    for (unsigned seed = 0; seed < 30; ++seed) {
        CAPTURE(seed);
        Storm storm(seed);
        const std::ptrdiff_t permits = 1 + (seed % 3);
        Semaphore semaphore(permits);
        std::ptrdiff_t held = 0;
        std::ptrdiff_t most_held = 0;
        const auto acquire = [&] {
            switch (storm.below(4)) {
                case 0: return semaphore.acquire(), true;
                case 1: return semaphore.try_acquire();
                case 2: return semaphore.try_acquire_for(storm.moment());
                default: return select(on_acquire(semaphore, [] {}), on_timeout(storm.moment(), [] {})) == 0;
            }
        };
        storm.run([&] {
            if (!acquire()) return;
            const OnExit release([&] { --held, semaphore.release(); });
            most_held = std::max(most_held, ++held);
            storm.dawdle();
        });
        REQUIRE(most_held == permits);
        REQUIRE(semaphore.available() == permits);
    }
}

TEST_CASE("locks exclude, and end up free, however their waits end") {
    int sections = 0;
    for (unsigned seed = 0; seed < 30; ++seed) {
        CAPTURE(seed);
        Storm storm(seed);
        Mutexes mutexes;
        Conditional_variable cond;
        storm.run([&] {
            auto [first, second, third] = shuffled(mutexes, storm, true);
            if (storm.below(2) == 0) {
                const std::scoped_lock all(first, second, third);
                ++sections;
                storm.dawdle();
                return;
            }
            auto lock =
                storm.below(2) == 0 ? std::unique_lock(first) : std::unique_lock(first, storm.moment());
            if (!lock) return;
            storm.below(4) == 0 ? static_cast<void>(cond.wait_for(lock, storm.moment())) : cond.notify_one();
            storm.dawdle();
        });
        for (auto& each : mutexes) {
            REQUIRE(std::unique_lock(each.mutex, std::try_to_lock).owns_lock());
            REQUIRE(std::shared_lock(each.mutex, std::try_to_lock).owns_lock());
        }
    }
    CHECK(sections > 300);
}

TEST_CASE("std::scoped_lock over several mutexes from many routines never livelocks") {
    const bool mixed = GENERATE(false, true);
    for (unsigned seed = 0; seed < 3000; ++seed) {
        CAPTURE(mixed, seed);
        Storm storm(seed);
        Mutexes mutexes;
        const unsigned routines = seed % 100 == 0 ? 100 : 4 + (seed % 3);
        unsigned finished = 0;
        scope([&](Scope& s) {
            const std::scoped_lock gate(mutexes[0].mutex, mutexes[1].mutex, mutexes[2].mutex);
            for (unsigned i = 0; i < routines; ++i) {
                s.spawn([&] {
                    auto [first, second, third] = shuffled(mutexes, storm, mixed);
                    const std::scoped_lock all(first, second, third);
                    this_routine::yield();
                    ++finished;
                });
            }
            this_routine::yield();
        });
        REQUIRE(finished == routines);
    }
}
