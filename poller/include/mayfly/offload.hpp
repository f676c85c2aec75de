#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <mayfly/detail/callback.hpp>
#include <mayfly/detail/list.hpp>
#include <mayfly/detail/result.hpp>

namespace mayfly {

/// What `offload` can run: a callable that takes a `std::stop_token`, or nothing.
template <class F>
concept Offloadable = std::invocable<F&, std::stop_token> || std::invocable<F&>;

namespace detail {

class RemoteWait;

/// A call for a worker thread.
class Work : Pinned {
public:
    virtual ~Work() = default;

    /// Queues the call and waits for its end; rethrows its exception. With an `owner`, a cancel takes the
    /// call out of it and leaves it to the worker.
    void perform(std::unique_ptr<Work>* owner = nullptr);

protected:
    explicit Work(bool stoppable)
        : stop_(stoppable ? std::stop_source() : std::stop_source(std::nostopstate)) {}

    [[nodiscard]] std::stop_token stop_token() const noexcept { return stop_.get_token(); }

private:
    friend class WorkerPool;

    enum class Stage : unsigned char { queued, running, abandoned, ended };

    virtual void call() = 0;

    std::stop_source stop_;
    std::exception_ptr error_;
    RemoteWait* waiter_ = nullptr;
    Stage stage_ = Stage::queued;
    Links<Work> links_{};
};

/// `F` is a reference if the callable is borrowed.
template <Offloadable F>
class WorkOf final : public Work {
    static constexpr bool stoppable = std::invocable<F&, std::stop_token>;

public:
    // NOLINTNEXTLINE(*-type-traits): only the chosen one has a type
    using Value = typename std::conditional_t<stoppable, std::invoke_result<F&, std::stop_token>,
                                              std::invoke_result<F&>>::type;

    explicit WorkOf(F callable) : Work(stoppable), callable_(std::forward<F>(callable)) {
        refuse_null(callable_);
    }

    Result<Value> result;

private:
    void call() override {
        if constexpr (stoppable) {
            result.fill([this]() -> Value { return callable_(stop_token()); });
        } else {
            result.fill(callable_);
        }
    }

    F callable_;
};

}  // namespace detail

/// Runs `callable` on a worker thread while this routine waits; returns its result or rethrows its exception.
///
/// A cancel withdraws a call that has not started, and throws `Cancelled`. One that has started is told
/// through its `std::stop_token` and awaited, so it may borrow locals. Its result is then returned, and the
/// next wait throws; to give up without a result, it throws `Cancelled` itself. Throws `std::system_error` if
/// there is no worker and none can be started.
template <Offloadable F>
auto offload(F&& callable) -> typename detail::WorkOf<F&>::Value {  // NOLINT(*-missing-std-forward): borrowed
    detail::WorkOf<F&> work(callable);
    work.perform();
    return work.result.take();
}

/// `offload` for a callable that owns all that it uses. A cancel throws `Cancelled` at once, even if the call
/// has started: it runs on, and the worker destroys it and its result. Otherwise it waits for the result.
template <class F>
    requires std::constructible_from<std::decay_t<F>, F> && Offloadable<std::decay_t<F>>
auto offload_abandonable(F&& callable) -> typename detail::WorkOf<std::decay_t<F>>::Value {
    auto work = std::make_unique<detail::WorkOf<std::decay_t<F>>>(std::forward<F>(callable));
    auto& result = work->result;
    std::unique_ptr<detail::Work> owner = std::move(work);
    owner->perform(&owner);
    return result.take();
}

/// How many offloaded calls may run at once in the process; 64 at first. The rest queue in order. Never
/// waits.
[[nodiscard]] std::size_t offload_limit();
/// Calls that have started run on. Zero throws `UsageError`. Thread-safe, and never waits.
void set_offload_limit(std::size_t limit);

}  // namespace mayfly
