#pragma once

#include <atomic>
#include <concepts>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>

#include <mayfly/detail/remote_wait.hpp>
#include <mayfly/event_loop.hpp>
#include <mayfly/wait.hpp>

namespace mayfly {

/// Where a `Completion` may be called. With `any_thread` the wait keeps the loop alive, so it never ends in
/// `Deadlock`.
enum class CalledFrom : std::uint8_t { this_thread, any_thread };

namespace detail {

/// Settling it needs no memory, so a waiter is never left without its answer.
template <class Tuple>
class Arrival : Pinned {
public:
    explicit Arrival(CalledFrom from) noexcept : any_thread(from == CalledFrom::any_thread) {}

    void settle(std::optional<Tuple> given) {
        std::unique_lock lock(mutex_);
        if (settled_) return;
        if (given) values.emplace(std::move(*given));
        settled_ = true;
        RemoteWait* remote = std::exchange(remote_, nullptr);
        lock.unlock();
        if (remote != nullptr && !remote->orphaned()) remote->wake();
        if (!any_thread) waiter.wake_one();
    }

    [[nodiscard]] bool settled() const noexcept { return settled_; }

    void wait(const char* what) {
        if (!any_thread) {
            waiter.wait(what);
            return;
        }
        RemoteWait remote(what, RemoteWait::Cause::other_thread);
        std::unique_lock lock(mutex_);
        if (settled_) return;
        remote_ = &remote;
        lock.unlock();
        remote.wait(Deadline::never(), [this] {
            const std::lock_guard again(mutex_);
            return std::exchange(remote_, nullptr) != nullptr;
        });
    }

    const bool any_thread;
    WaitQueue<> waiter;           // unless `any_thread`
    std::optional<Tuple> values;  // to be read once settled; stays empty if the callback was dropped

private:
    std::mutex mutex_;
    std::atomic<bool> settled_{false};
    RemoteWait* remote_ = nullptr;
};

/// What the copies of a `Completion` share.
template <class Tuple>
class Courier : Pinned {
public:
    explicit Courier(std::shared_ptr<Arrival<Tuple>> arrival) noexcept : arrival_(std::move(arrival)) {}

    ~Courier() {
        if (is_welcome()) deliver(std::nullopt);
    }

    [[nodiscard]] bool is_welcome() const noexcept {
        return arrival_->any_thread || home_ == std::this_thread::get_id();
    }

    void deliver(std::optional<Tuple> values) { arrival_->settle(std::move(values)); }

private:
    std::shared_ptr<Arrival<Tuple>> arrival_;
    std::thread::id home_ = std::this_thread::get_id();
};

/// Nothing, the one value, or all of them as a tuple.
template <class... Values>
auto unpack(std::tuple<Values...> values) {
    if constexpr (sizeof...(Values) == 1) {
        return std::get<0>(std::move(values));
    } else if constexpr (sizeof...(Values) > 1) {
        return values;
    }
}

}  // namespace detail

/// The one-shot callback that ends a `wait_for_callback`. It may be copied, and kept for ever.
template <std::move_constructible... Values>
class Completion {
public:
    using Courier = detail::Courier<std::tuple<Values...>>;

    explicit Completion(std::shared_ptr<Courier> courier) noexcept : courier_(std::move(courier)) {}

    /// Hands the values to the waiter. A second call, or one after the wait has ended, does nothing. Never
    /// waits. Throws `UsageError` on a thread that `CalledFrom` does not allow.
    void operator()(Values... values) const {
        if (courier_ == nullptr) detail::misuse("this Completion is empty: it was moved from");
        if (!courier_->is_welcome()) {
            detail::misuse("a Completion was called on another thread; wait with CalledFrom::any_thread");
        }
        courier_->deliver(std::tuple<Values...>(std::move(values)...));
    }

    /// These carry a copy as the user data of a C callback. Give the pointer to `from_pointer` exactly once.
    /// Neither waits.
    [[nodiscard]] void* to_pointer() const { return new Completion(*this); }
    [[nodiscard]] static Completion from_pointer(void* pointer) noexcept {
        return std::move(*std::unique_ptr<Completion>(static_cast<Completion*>(pointer)));
    }

private:
    std::shared_ptr<Courier> courier_;
};

namespace detail {

/// Waits, shielded, until `queue` is woken or no host loop can be expected to run.
void wait_while_host_runs(WaitQueue<>& queue, const char* what);

/// The waiter's end of a `Completion`.
template <class... Values>
class PendingCallback : Pinned {
public:
    explicit PendingCallback(const char* what, CalledFrom from = CalledFrom::this_thread)
        : arrival_(std::make_shared<Arrival<Tuple>>(from)), what_(what) {
        // No yield here: the event that the caller means to wait for could pass meanwhile.
        running().check_cancelled();
    }

    [[nodiscard]] Completion<Values...> completion() const {
        return Completion<Values...>(std::make_shared<Courier<Tuple>>(arrival_));
    }

    /// Values that came before the routine ran again win over a cancel: they would be lost otherwise.
    void wait() {
        try {
            // A callback that always comes at once must not starve the loop.
            if (!ready_now([this] { return arrival_->settled(); })) arrival_->wait(what_);
        } catch (const Cancelled&) {
            if (!called()) throw;
        }
    }

    void wait_while_host_runs() {
        if (!arrival_->settled()) detail::wait_while_host_runs(arrival_->waiter, what_);
    }

    [[nodiscard]] bool called() const noexcept { return arrival_->settled() && arrival_->values.has_value(); }

    std::tuple<Values...>& values() {
        auto& values = arrival_->values;
        if (!values) throw BrokenWait("mayfly: the callback being waited for was destroyed without a call");
        return *values;
    }

private:
    using Tuple = std::tuple<Values...>;

    std::shared_ptr<Arrival<Tuple>> arrival_;
    const char* what_;
};

}  // namespace detail

/// Gives `start` a `Completion<Values...>`, and waits until that is called. Returns nothing, the one value,
/// or a tuple. Throws `BrokenWait` if every copy is destroyed without a call. A cancel or timeout ends the
/// wait at once, so the operation that `start` began must not borrow the routine's locals unless a destructor
/// stops it.
template <std::move_constructible... Values, std::invocable<Completion<Values...>> Start>
auto wait_for_callback(Start&& start, CalledFrom from = CalledFrom::this_thread) {
    detail::PendingCallback<Values...> pending("callback", from);
    std::forward<Start>(start)(pending.completion());
    pending.wait();
    return detail::unpack(std::move(pending.values()));
}

}  // namespace mayfly
