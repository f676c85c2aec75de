#include <mayfly/trace.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <deque>

#include "diagnostics/observer.hpp"
#include "diagnostics/trace_file.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly {
namespace detail {

/// Keeps the latest events in a ring, stamped in CPU ticks.
class Recorder final : Observer {
public:
    Recorder(const std::string& path, std::size_t capacity)
        : capacity_(capacity), events_(new Event[capacity]), file_(path) {
        add(running_, no_waker);
    }

    ~Recorder() { thread_ends(); }

    void finish() {
        Scheduler* scheduler = observed();
        if (!Scheduler::is_here(scheduler)) return;
        stop_observing();
        const std::uint64_t end = cpu_ticks();
        const std::chrono::duration<double, std::nano> elapsed = real_now() - start_;
        const double tick = elapsed.count() / static_cast<double>(end - start_ticks_);
        // Whole, rising nanoseconds: slices must neither overlap nor be empty once they are printed.
        double last = -1;
        const auto time = [&](std::uint64_t ticks) {
            last = std::max(
                last + 2,
                std::floor(static_cast<double>(static_cast<std::int64_t>(ticks - start_ticks_)) * tick));
            return last / 1000;
        };
        for (std::uint64_t i = added_ - std::min<std::uint64_t>(added_, capacity_); i < added_; ++i) {
            const Event& event = events_[i % capacity_];
            if (event.waker == no_waker) {
                file_.run(time(event.ticks), event.routine,
                          {event.reason.data(), strnlen(event.reason.data(), event.reason.size())});
            } else {
                file_.wake(time(event.ticks), event.waker, event.routine);
            }
        }
        std::unordered_map<RoutineId, std::string_view> names{{0, "thread"}};
        for (const Name& each : ended_) names.emplace(each.routine, each.name);
        for (const Control& routine : scheduler->routines) {
            if (!routine.name().empty()) names.emplace(routine.id, routine.name());
        }
        file_.close(time(end), names);
    }

private:
    static constexpr RoutineId no_waker = TraceFile::loop - 1;
    static constexpr std::size_t longest_name = 200;

    struct Event {
        std::uint64_t ticks;
        RoutineId routine;
        RoutineId waker;
        std::array<char, 24> reason;  // why the slice before ended
    };

    struct Name {
        RoutineId routine;
        std::string name;
        std::uint64_t last_event;
    };

    Event& add(RoutineId routine, RoutineId waker) noexcept {
        Event& event = events_[next_];
        next_ = next_ + 1 == capacity_ ? 0 : next_ + 1;
        ++added_;
        event = {.ticks = cpu_ticks(), .routine = routine, .waker = waker, .reason = {}};
        return event;
    }

    void switched(const Control& from, const Control* to) noexcept override {
        const RoutineId next = to != nullptr ? to->id : TraceFile::loop;
        const bool from_loop = std::exchange(running_, next) == TraceFile::loop;
        if (from_loop && to == nullptr) return;
        Event& event = add(next, no_waker);
        if (from_loop) return;
        const std::string_view reason = from.wait != nullptr ? from.wait->what() : to_string(from.state);
        reason.copy(event.reason.data(), event.reason.size());
        if (from.ended() && !from.name().empty()) keep_name(from);
    }

    void woke(const Control* waker, const Control& routine) noexcept override {
        add(routine.id, waker != nullptr ? waker->id : TraceFile::loop);
    }

    void keep_name(const Control& routine) noexcept try {
        while (!ended_.empty() && ended_.front().last_event + capacity_ < added_) ended_.pop_front();
        ended_.push_back({routine.id, std::string(routine.name().substr(0, longest_name)), added_});
    } catch (const std::bad_alloc&) {  // NOLINT(*-empty-catch): its track goes by its id
    }

    void thread_ends() noexcept override try { finish(); } catch (const std::exception& error) {
        warn(error.what());
    }

    std::size_t capacity_;
    std::unique_ptr<Event[]> events_;  // NOLINT(*-c-arrays): untouched until it is used
    TraceFile file_;
    std::size_t next_ = 0;
    std::uint64_t added_ = 0;
    RoutineId running_ = here.running->id;
    std::deque<Name> ended_;
    Clock::time_point start_ = real_now();
    std::uint64_t start_ticks_ = cpu_ticks();
};

}  // namespace detail

Trace::Trace(const std::string& path, std::size_t capacity) {
    if (capacity == 0 || capacity > 100'000'000)
        detail::misuse("a Trace's capacity must be from 1 to 100,000,000 events");
    if (path.find('\0') != std::string::npos) detail::misuse("a Trace's path cannot have a NUL in it");
    recorder_ = std::make_unique<detail::Recorder>(path, capacity);
}

Trace::Trace(Trace&&) noexcept = default;
Trace& Trace::operator=(Trace&&) noexcept = default;
Trace::~Trace() = default;

void Trace::finish() {
    if (recorder_ != nullptr) recorder_->finish();
}

}  // namespace mayfly
