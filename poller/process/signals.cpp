// A handler, not a signalfd: that would need the signals blocked in every thread, even those of other
// libraries.

#include <mayfly/signals.hpp>

#include <pthread.h>

#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <thread>

#include <fmt/format.h>

#include "kept_errno.hpp"
#include "loop.hpp"
#include "quiet_thread.hpp"

namespace mayfly {
namespace detail {
namespace {

using Signals = std::uint64_t;

constexpr Signals bit(int signal) noexcept { return Signals{1} << (signal - 1); }
constexpr int lowest(Signals signals) noexcept { return std::countr_zero(signals) + 1; }

template <std::invocable<int> Visit>
void for_each(Signals signals, Visit visit) {
    for (; signals != 0; signals &= signals - 1) visit(lowest(signals));
}

Signals checked(std::span<const int> signals) {
    if (signals.empty()) misuse("a SignalSet needs at least one signal");
    Signals all = 0;
    for (const int signal : signals) {
        const auto refuse = [signal](const char* why) {
            throw UsageError(fmt::format("mayfly: cannot wait for signal {}: {}", signal, why));
        };
        if (sigaction(signal, nullptr, nullptr) != 0)
            refuse("no signal that programs may use has this number");
        if (signal == SIGKILL || signal == SIGSTOP) refuse("it cannot be caught");
        if (std::ranges::count(fault_signals, signal) != 0)
            refuse("it reports a fault, which cannot be put off");
        all |= bit(signal);
    }
    return all;
}

/// Changes this thread's mask, and returns those of `signals` that were blocked.
Signals change_mask(int how, Signals signals) noexcept {
    sigset_t set;
    sigset_t before;
    sigemptyset(&set);
    for_each(signals, [&](int signal) { sigaddset(&set, signal); });
    pthread_sigmask(how, &set, &before);
    Signals blocked = 0;
    for_each(signals, [&](int signal) { blocked |= sigismember(&before, signal) == 1 ? bit(signal) : 0; });
    return blocked;
}

// The handler walks the listeners without the lock, so one that has left is kept until no handler runs.
constinit std::mutex registry_mutex;
constinit std::atomic<SignalListener*> listeners{nullptr};
constinit std::atomic<unsigned> handlers_running{0};
constinit std::array<struct sigaction, NSIG> previous_actions{};
constinit Signals held_for_fork = 0;
constinit thread_local Signals unblocked_here = 0;

}  // namespace

class [[gnu::visibility("hidden")]] SignalListener final : public Inbox::Source {
public:
    SignalListener(Signals signals, WaitQueue<int*>& waiters)
        : signals_(signals), waiters_(waiters), inbox_(Loop::current().inbox()) {
        [[maybe_unused]] static const bool registered =
            (on_fork(begin_fork, end_fork, end_fork_in_child), true);
        inbox_->add(*this);
        const std::lock_guard guard(registry_mutex);
        const Signals added = signals_ & ~wanted();
        next_ = listeners.load();
        listeners = this;
        struct sigaction action{};
        action.sa_handler = handle;
        action.sa_flags = SA_RESTART | SA_ONSTACK;
        for_each(added, [&](int signal) { sigaction(signal, &action, &previous_actions.at(signal)); });
        unblocked_here |= change_mask(SIG_UNBLOCK, signals_);
    }

    ~SignalListener() override {
        if (inbox_->inherited()) return;
        if (!inbox_->closed()) {
            Scheduler::is_here_or_abort(scheduler_);
            inbox_->remove(*this);
        }
        const std::lock_guard guard(registry_mutex);
        std::atomic<SignalListener*>* link = &listeners;
        while (*link != this) link = &link->load()->next_;
        *link = next_.load();
        const Signals dropped = signals_ & ~wanted();
        change_mask(SIG_BLOCK, dropped & unblocked_here);
        unblocked_here &= ~dropped;
        restore(dropped);
        while (handlers_running != 0) std::this_thread::yield();
    }

    /// Whether a signal is there for a newcomer, once those who already wait have had theirs.
    bool ready() {
        if (scheduler_ != here.scheduler || inbox_->closed()) {
            misuse("this SignalSet belongs to another thread or process; make one here");
        }
        collect();
        return waiters_.empty() && pending_ != 0;
    }

    int take() noexcept {
        // In turn, so that a storm of one signal cannot hide another.
        const Signals pending = pending_;
        const Signals later = pending & ~((bit(last_taken_) << 1) - 1);
        const Signals candidates = later != 0 ? later : pending;
        last_taken_ = lowest(candidates);
        const Signals lowest_bit = candidates & -candidates;
        pending_ &= ~lowest_bit;
        return last_taken_;
    }

private:
    [[nodiscard]] bool awaited() const noexcept override { return !waiters_.empty(); }

    void collect() noexcept override {
        while (pending_ != 0 && !waiters_.empty()) {
            **waiters_.front() = take();
            waiters_.wake_one();
        }
    }

    static void handle(int signal) noexcept {
        const KeptErrno kept_errno;
        ++handlers_running;
        for (SignalListener* each = listeners; each != nullptr; each = each->next_) {
            if ((each->signals_ & bit(signal)) == 0) continue;
            each->pending_ |= bit(signal);
            each->inbox_->alert();
        }
        --handlers_running;
    }

    static Signals wanted() noexcept {
        Signals all = 0;
        for (const SignalListener* each = listeners; each != nullptr; each = each->next_)
            all |= each->signals_;
        return all;
    }

    static void restore(Signals signals) noexcept {
        for_each(signals, [](int signal) { sigaction(signal, &previous_actions.at(signal), nullptr); });
    }

    /// A signal sent to the child before it has run must not find the handler.
    static void begin_fork() noexcept {
        registry_mutex.lock();
        held_for_fork = wanted() & ~change_mask(SIG_BLOCK, wanted());
    }

    static void end_fork() noexcept {
        change_mask(SIG_UNBLOCK, held_for_fork);
        registry_mutex.unlock();
    }

    /// Nothing in a forked child would ever take a signal, and it could not be interrupted.
    static void end_fork_in_child() noexcept {
        restore(wanted());
        listeners = nullptr;
        handlers_running = 0;
        end_fork();
    }

    Signals signals_;
    WaitQueue<int*>& waiters_;
    std::shared_ptr<Inbox> inbox_;
    const Scheduler* scheduler_ = here.scheduler;
    std::atomic<Signals> pending_{0};
    std::atomic<SignalListener*> next_{nullptr};
    int last_taken_ = NSIG - 1;
};

}  // namespace detail

SignalSet::SignalSet(std::span<const int> signals)
    : listener_(std::make_unique<detail::SignalListener>(detail::checked(signals), waiters_)) {}

SignalSet::~SignalSet() = default;

bool SignalSet::ready() { return listener_->ready(); }

int SignalSet::take() noexcept { return listener_->take(); }

int SignalSet::wait() { return wait_until(Deadline::never()).value_or(0); }

std::optional<int> SignalSet::wait_until(Deadline deadline) {
    if (ready_now(waiters_, [this] { return ready(); })) return take();
    int signal = 0;
    if (!waiters_.wait("SignalSet", deadline, &signal)) return std::nullopt;
    return signal;
}

std::optional<int> SignalSet::try_wait() { return ready() ? std::optional(take()) : std::nullopt; }

}  // namespace mayfly
