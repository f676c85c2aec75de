#pragma once

#include <string_view>
#include <utility>

#include <mayfly/detail/callback.hpp>
#include <mayfly/detail/ref.hpp>
#include <mayfly/options.hpp>
#include <mayfly/this_routine.hpp>

namespace mayfly {
namespace detail {

/// The control block of a routine that is resumed by hand. It keeps its stack for as long as it lives.
class Resumable final : public Control {
public:
    Resumable(Kind kind, Callback body) noexcept : Control(kind), body_(std::move(body)) {}

    void reset(Callback body);
    void run(bool skip) override;

    [[gnu::always_inline]] void resume_and_rethrow() {
        // The routine may drop its own handle.
        const Ref<Control> keep(*this);
        resume();
        if (state == RoutineState::failed) rethrow();
    }

private:
    Callback body_;
};

Owner<Resumable> make_resumable(Kind kind, Callback body, const Options& options, std::source_location where);

}  // namespace detail

/// A stackful coroutine that its owner starts by hand. The handle belongs to the thread that made it.
/// Destroying it, or assigning to it, cancels a live routine and unwinds it there and then.
class Routine {
public:
    using State = RoutineState;

    /// An empty handle. Every call on it but `cancel()` throws `UsageError`.
    Routine() = default;

    /// Reserves a stack; the body does not start yet. Throws `std::system_error` if no guarded stack can be
    /// had.
    template <Body F>
    explicit Routine(F&& body, const Options& options = {},
                     std::source_location where = std::source_location::current())
        : control_(detail::make_resumable(detail::Kind::routine, std::forward<F>(body), options, where)) {}

    /// Runs a created or suspended routine until it suspends, yields, waits or ends, and rethrows its
    /// exception. Resumes nest. One that a cancel has made ready counts as suspended still. In any other
    /// state, throws `UsageError`.
    [[gnu::always_inline]] void resume() { control_.checked().resume_and_rethrow(); }

    /// Gives the routine a new body on the same stack, before it starts or after it ends. Never waits.
    template <Body F>
    void reset(F&& body) {
        control_.checked().reset(std::forward<F>(body));
    }

    /// Makes the routine's current and later waits throw `Cancelled`. A suspended routine becomes ready, so
    /// as to unwind; a body that has not started never runs. Never waits.
    void cancel() {
        if (control_) control_->request_cancel();
    }

    /// Waits until the routine has ended, and rethrows its exception unless `resume()` already did.
    void join();

    /// None of these waits.
    [[nodiscard]] RoutineId id() const { return control_.checked().id; }
    [[nodiscard]] std::string_view name() const { return control_.checked().name(); }
    [[nodiscard]] State state() const { return control_.checked().state; }
    /// Whether it is finished or failed. Never waits.
    [[nodiscard]] bool done() const { return control_.checked().ended(); }
    /// Whether the handle holds a routine. Never waits.
    explicit operator bool() const noexcept { return static_cast<bool>(control_); }

private:
    detail::Owner<detail::Resumable> control_;
};

}  // namespace mayfly
