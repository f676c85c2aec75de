#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <ratio>

#include <mayfly/usage_error.hpp>

namespace mayfly {

/// Any `std::chrono::duration`.
template <class T>
concept Duration = std::same_as<T, std::chrono::duration<typename T::rep, typename T::period>>;

/// Monotonic time in nanoseconds. Its time points are those of `std::chrono::steady_clock`, and so are its
/// readings, unless the thread has a `ManualClock` or a `testing::VirtualClock`.
struct Clock {
    using duration = std::chrono::nanoseconds;
    using rep = duration::rep;
    using period = duration::period;
    using time_point = std::chrono::steady_clock::time_point;
    static constexpr bool is_steady = true;

    /// Never waits.
    [[nodiscard]] static time_point now() noexcept;
};

namespace detail {

/// Rounds up, so that no timeout ends early, and saturates.
template <Duration D>
constexpr Clock::duration to_nanoseconds(D span) {
    using Scale = std::ratio_divide<typename D::period, std::nano>;
    constexpr auto longest = Clock::duration::max();
    constexpr auto shortest = Clock::duration::min();
    if constexpr (std::integral<typename D::rep> && Scale::den == 1) {
        Clock::rep count = 0;
        if (__builtin_mul_overflow(span.count(), Scale::num, &count)) {
            return span > D::zero() ? longest : shortest;
        }
        return Clock::duration(count);
    } else {
        const long double count = static_cast<long double>(span.count()) * Scale::num / Scale::den;
        if (__builtin_isnan(count)) misuse("a duration is NaN; check the arithmetic that made it");
        if (count >= longest.count()) return longest;
        if (count <= shortest.count()) return shortest;
        const auto whole = static_cast<Clock::rep>(count);
        return Clock::duration(whole < count ? whole + 1 : whole);
    }
}

constexpr Clock::time_point saturating_add(Clock::time_point time, Clock::duration span) noexcept {
    Clock::rep sum = 0;
    if (__builtin_add_overflow(time.time_since_epoch().count(), span.count(), &sum)) {
        return span.count() > 0 ? Clock::time_point::max() : Clock::time_point::min();
    }
    return Clock::time_point(Clock::duration(sum));
}

}  // namespace detail

/// When a wait gives up. Any `std::chrono` time point converts to one; that of another clock is read against
/// its own clock once, at the conversion. A time too far off to represent becomes `never()`. Nothing here
/// waits.
class Deadline {
public:
    template <class OtherClock, Duration D>
    constexpr Deadline(std::chrono::time_point<OtherClock, D> time)
        : time_(detail::to_nanoseconds(time.time_since_epoch())) {
        if constexpr (!std::same_as<OtherClock, std::chrono::steady_clock>) {
            if (*this == never()) return;
            const auto other_now = detail::to_nanoseconds(OtherClock::now().time_since_epoch());
            *this = after(detail::saturating_add(time_, -other_now).time_since_epoch());
        }
    }

    /// Counts from this call. Zero and negative spans give `at_once()`.
    template <Duration D>
    [[nodiscard]] static Deadline after(D span) {
        const auto nanoseconds = detail::to_nanoseconds(span);
        if (nanoseconds.count() <= 0) return at_once();
        return detail::saturating_add(Clock::now(), nanoseconds);
    }

    /// No deadline: it sets no timer and does not keep the loop alive.
    [[nodiscard]] static constexpr Deadline never() noexcept { return Clock::time_point::max(); }
    /// Due without a look at the clock.
    [[nodiscard]] static constexpr Deadline at_once() noexcept { return Clock::time_point::min(); }

    [[nodiscard]] constexpr Clock::time_point time() const noexcept { return time_; }
    constexpr bool operator==(const Deadline&) const = default;

private:
    Clock::time_point time_;
};

}  // namespace mayfly
