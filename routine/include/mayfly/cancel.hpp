#pragma once

#include <concepts>
#include <exception>
#include <type_traits>
#include <utility>

#include <mayfly/wait.hpp>

namespace mayfly {
namespace detail {

/// A stretch of one routine's code that can be cancelled by itself, or that holds outer cancellation back.
class Region : Pinned {
public:
    explicit Region(bool shields)
        : routine_(&running()),
          outer_(std::exchange(routine_->region, this)),
          exceptions_at_entry_(shields ? 0 : std::uncaught_exceptions()),
          shields_(shields) {}

    ~Region() {
        if (!cancelled_ && routine_ == here.running && routine_->region == this) [[likely]] {
            routine_->region = outer_;
        } else {
            leave();
        }
    }

    void cancel() noexcept;
    [[nodiscard]] bool cancelled() const noexcept { return cancelled_; }
    /// Whether a `Cancelled` that has unwound to here is this region's and nobody else's.
    [[nodiscard]] bool alone_cancelled() const noexcept;
    [[nodiscard]] Control& routine() const noexcept { return *routine_; }

    /// Whether a wait inside `region` throws `Cancelled`. A null region is the routine itself.
    [[nodiscard]] static bool reaches(const Control& routine, const Region* region) noexcept;
    /// For a routine that has ended with shields left over: makes them harmless, and tells the error handler.
    [[gnu::cold]] static void cut_loose(Control& routine) noexcept;

private:
    void leave() noexcept;

    Control* routine_;  // null once that has ended
    Region* outer_;
    int exceptions_at_entry_;
    bool shields_;
    bool cancelled_ = false;
};

/// A region that a deadline cancels.
class TimedRegion final : TimerEvent, public Region {
public:
    explicit TimedRegion(Deadline deadline);
    ~TimedRegion() override;

    /// For a `catch (Cancelled)`: throws `TimedOut` if the cancellation was this region's, else rethrows.
    [[noreturn]] void convert() const;

private:
    void expired(TimerHeap& /*heap*/) noexcept override { Region::cancel(); }
};

}  // namespace detail

/// While it lives, cancellation from outside it is held back. A timeout begun inside it still fires.
/// Make it a local variable: one that outlives its routine sends a `UsageError` to the error handler.
class [[nodiscard]] Shield {
public:
    Shield() : region_(true) {}

private:
    detail::Region region_;
};

/// Calls `body`, and cancels it if the deadline passes. Returns its result if it has one, however late;
/// throws `TimedOut` once it has unwound. Outer cancellation passes through as `Cancelled`. Waits only where
/// `body` does.
template <std::invocable F>
std::invoke_result_t<F> with_deadline(Deadline deadline, F&& body) {
    detail::TimedRegion region(deadline);
    try {
        return std::forward<F>(body)();
    } catch (const Cancelled&) {
        region.convert();
    }
}

/// `with_deadline`, counted from this call. Waits only where `body` does.
template <Duration D, std::invocable F>
std::invoke_result_t<F> with_timeout(D span, F&& body) {
    return with_deadline(Deadline::after(span), std::forward<F>(body));
}

}  // namespace mayfly
