#pragma once

#include <concepts>
#include <csignal>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include <mayfly/select_case.hpp>

namespace mayfly {
namespace detail {
class SignalListener;
template <std::invocable<int> Handler>
class SignalSetCase;
}  // namespace detail

/// While it lives, these signals are kept for its `wait` instead of having their usual effect, whichever
/// thread the kernel picks. Every set that names a signal gets it; repeats that nobody has taken yet count as
/// one. The last set to go puts the previous action back, and so does `fork`, in the child. It belongs to the
/// thread that made it, and a wait on it keeps that loop alive.
class SignalSet : detail::Pinned {
public:
    /// Throws `UsageError` for a number that is no signal, cannot be caught, or reports a fault. Never waits.
    explicit SignalSet(std::span<const int> signals);
    SignalSet(std::initializer_list<int> signals) : SignalSet(std::span(signals.begin(), signals.size())) {}
    ~SignalSet();

    /// Waits for a signal, and returns its number. Each goes to one waiter.
    int wait();

    /// Waits for a signal or the deadline.
    [[nodiscard]] std::optional<int> wait_until(Deadline deadline);

    template <Duration D>
    [[nodiscard]] std::optional<int> wait_for(D span) {
        return wait_until(Deadline::after(span));
    }

    /// A signal that has come already. Never waits.
    [[nodiscard]] std::optional<int> try_wait();

private:
    template <std::invocable<int> Handler>
    friend class detail::SignalSetCase;

    [[nodiscard]] bool ready();
    int take() noexcept;

    WaitQueue<int*> waiters_;
    std::unique_ptr<detail::SignalListener> listener_;
};

namespace detail {

template <std::invocable<int> Handler>
class SignalSetCase : public QueueCase<int*> {
public:
    SignalSetCase(SignalSet& set, Handler handler)
        : QueueCase(set.waiters_), set_(&set), handler_(std::move(handler)) {}

    bool ready() { return set_->ready(); }
    void take() { signal_ = set_->take(); }
    Deadline enlist(Wait& wait) { return QueueCase::enlist(wait, &signal_); }
    void finish() { handler_(std::exchange(signal_, 0)); }

private:
    SignalSet* set_;
    int signal_ = 0;
    Handler handler_;
};

}  // namespace detail

/// A case for `select` that takes a signal, and gives the handler its number. Never waits.
template <std::invocable<int> Handler>
[[nodiscard]] auto on_signal(SignalSet& set, Handler handler) {
    return detail::SignalSetCase<Handler>(set, std::move(handler));
}

}  // namespace mayfly
