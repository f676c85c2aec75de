#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <random>
#include <vector>

#include <mayfly/timer_heap.hpp>

#include "support/catch.hpp"

using namespace mayfly;
using std::chrono::duration;

namespace {

using Events = std::vector<TimerEvent*>;

Clock::time_point at(Clock::rep nanoseconds) { return Clock::time_point(Clock::duration(nanoseconds)); }

Events drain(TimerHeap& heap) {
    Events events;
    while (TimerEvent* event = heap.pop_due()) events.push_back(event);
    return events;
}

class Reacting : public TimerEvent {
public:
    explicit Reacting(std::function<void()> reaction) : reaction_(std::move(reaction)) {}

private:
    void expired(TimerHeap& /*heap*/) noexcept override { reaction_(); }

    std::function<void()> reaction_;
};

/// The same promises, kept the slow and obvious way.
struct Model {
    void cancel(TimerEvent* event) {
        std::erase(lane, event);
        std::erase_if(armed, [&](const auto& entry) { return entry.second == event; });
    }

    void expire(Clock::time_point now) {
        for (; !armed.empty() && earliest() <= now; armed.erase(armed.begin())) {
            lane.push_back(armed.begin()->second);
        }
    }

    [[nodiscard]] bool due(TimerEvent* event) const { return std::ranges::count(lane, event) != 0; }
    [[nodiscard]] Clock::time_point earliest() const {
        return armed.empty() ? Clock::time_point::max() : armed.begin()->first;
    }

    std::multimap<Clock::time_point, TimerEvent*> armed;  // equal keys keep their order of insertion
    Events lane;
};

/// Does one random thing to the heap and the model alike.
void step(TimerHeap& heap, Model& model, TimerEvent& event, Clock::rep now, std::mt19937& random) {
    const auto choice = random() % 20;
    if (choice < 10) {
        const auto deadline = at(now - 2 + static_cast<Clock::rep>(random() % 60));
        heap.arm(event, deadline);
        model.cancel(&event);
        model.armed.emplace(deadline, &event);
    } else if (choice < 13) {
        event.cancel();
        model.cancel(&event);
    } else if (choice == 13) {
        heap.fire(event);
        if (model.due(&event)) return;
        model.cancel(&event);
        model.lane.push_back(&event);
    } else if (choice == 14) {
        heap.fire_first(event);
        model.cancel(&event);
        model.lane.insert(model.lane.begin(), &event);
    } else if (choice == 15) {
        heap.expire(at(now));
        model.expire(at(now));
    } else if (choice == 16) {
        REQUIRE(heap.earliest() == model.earliest());
    } else {
        TimerEvent* expected = model.lane.empty() ? nullptr : model.lane.front();
        REQUIRE(heap.pop_due() == expected);
        model.cancel(expected);
    }
}

}  // namespace

TEST_CASE("the heap agrees with a simple model through random use") {
    const unsigned seed = GENERATE(1U, 2U, 3U);
    const std::size_t count = GENERATE(1U, 6U, 30U, 200U);
    CAPTURE(seed, count);
    std::mt19937 random(seed);
    std::vector<TimerEvent> events(count);
    TimerHeap heap;
    Model model;
    for (int i = 0; i < 5000; ++i) {
        TimerEvent& event = events[random() % count];
        step(heap, model, event, i / 20, random);
        REQUIRE(heap.size() == model.armed.size());
        REQUIRE(event.due() == model.due(&event));
    }
    heap.expire(Clock::time_point::max());
    model.expire(Clock::time_point::max());
    CHECK(drain(heap) == model.lane);
    CHECK(std::ranges::all_of(events, &TimerEvent::idle));
}

TEST_CASE("far deadlines expire on time and not a nanosecond before") {
    const auto span = GENERATE(as<Clock::duration>(), 61s, 25 * 24h, 200 * 365 * 24h);
    TimerHeap heap;
    TimerEvent event;
    heap.arm(event, at(5) + span);
    heap.expire(at(4) + span);
    CHECK(event.armed());
    heap.expire(at(5) + span);
    CHECK(event.due());
}

TEST_CASE("an expiring event may add an earlier one and cancel the next") {
    TimerHeap heap;
    TimerEvent earlier;
    TimerEvent next;
    TimerEvent last;
    Reacting first([&] {
        heap.arm(earlier, at(1));
        next.cancel();
    });
    heap.arm(first, at(10));
    heap.arm(next, at(20));
    heap.arm(last, at(30));
    heap.expire(at(30));
    CHECK(drain(heap) == Events{&earlier, &last});
    CHECK(heap.size() == 0);
}

TEST_CASE("deadlines that are shifted expire at their new times, earlier or later") {
    const Clock::rep span = GENERATE(-90, 90);
    TimerHeap heap;
    TimerEvent event;
    heap.arm(event, at(100));
    heap.shift(Clock::duration(span));
    heap.expire(at(99 + span));
    CHECK(event.armed());
    heap.expire(at(100 + span));
    CHECK(event.due());
}

TEST_CASE("an event and its heap may be destroyed in either order") {
    std::optional<TimerHeap> heap(std::in_place);
    TimerEvent armed;
    TimerEvent due;
    heap->arm(armed, at(2));
    heap->fire(due);
    {
        std::array<TimerEvent, 2> brief;
        heap->arm(brief[0], at(1));
        heap->fire_first(brief[1]);
    }
    CHECK(heap->earliest() == at(2));
    CHECK(heap->next_due() == &due);
    heap.reset();
    CHECK(armed.idle());
    CHECK(due.idle());
}

TEST_CASE("a lone deadline is its own batch, and a dense batch ends within the window") {
    TimerHeap heap;
    CHECK(heap.batch_end(100ns) == Clock::time_point::max());
    std::array<TimerEvent, 90> events;
    heap.arm(events[0], at(1000));
    heap.arm(events[1], at(1101));
    CHECK(heap.batch_end(100ns) == at(1000));
    heap.arm(events[2], at(1040));
    CHECK(heap.batch_end(100ns) == at(1040));
    for (int i = 3; i < 90; ++i) heap.arm(events.at(i), at(1000 + i));
    CHECK(heap.batch_end(100ns) >= at(1089));
    CHECK(heap.batch_end(100ns) <= at(1100));
}

TEST_CASE("the clock tells steady_clock's time") {
    const auto before = std::chrono::steady_clock::now();
    const std::chrono::steady_clock::time_point now = Clock::now();
    CHECK(before <= now);
    CHECK(now <= std::chrono::steady_clock::now());
}

TEST_CASE("huge durations mean never and negative ones at once") {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    CHECK(Deadline::after(std::chrono::hours::max()) == Deadline::never());
    CHECK(Deadline::after(Clock::duration::max()) == Deadline::never());
    CHECK(Deadline::after(duration<std::uint64_t, std::nano>::max()) == Deadline::never());
    CHECK(Deadline::after(duration<double>(infinity)) == Deadline::never());
    CHECK(Deadline::after(0s) == Deadline::at_once());
    CHECK(Deadline::after(std::chrono::hours::min()) == Deadline::at_once());
    CHECK(Deadline::after(duration<double>(-infinity)) == Deadline::at_once());
    CHECK_THROWS_SAYING(Deadline::after(duration<double>(std::numeric_limits<double>::quiet_NaN())),
                        UsageError, "NaN");
}

TEST_CASE("a time between two nanoseconds rounds up") {
    using std::chrono::steady_clock;
    using std::chrono::time_point;
    using Picoseconds = duration<long, std::pico>;
    CHECK(Deadline(time_point<steady_clock, Picoseconds>(Picoseconds(1001))).time() == at(2));
    CHECK(Deadline(time_point<steady_clock, duration<double, std::nano>>(2.5ns)).time() == at(3));
}

TEST_CASE("a time point of another clock is read against that clock") {
    using std::chrono::system_clock;
    const auto before = Clock::now();
    const Deadline deadline = system_clock::now() + 1h;
    const auto after = Clock::now();
    CHECK(deadline.time() >= before + 1h);
    CHECK(deadline.time() <= after + 1h);
    CHECK(Deadline(system_clock::time_point::max()) == Deadline::never());
    CHECK(Deadline(system_clock::time_point::min()) == Deadline::at_once());
}
