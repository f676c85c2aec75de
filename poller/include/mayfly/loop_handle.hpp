#pragma once

#include <memory>
#include <utility>

#include <mayfly/detail/callback.hpp>

namespace mayfly {
namespace detail {
class Inbox;
}

/// Lets any thread hand work to a loop, and keeps that loop alive. Dropping the last handle wakes the loop.
class LoopHandle {
public:
    /// A handle to no loop.
    LoopHandle() = default;

    /// Queues `callback` to run on a pooled routine of the loop's thread, in the order posted. Thread-safe,
    /// and never waits. False, and the callback is destroyed unrun, once the loop is gone.
    template <Body F>
    bool post(F&& callback) const {  // NOLINT(*-use-nodiscard): most callers outlive the loop knowingly
        return post_callback(std::forward<F>(callback));
    }

private:
    friend detail::Inbox;
    explicit LoopHandle(std::shared_ptr<detail::Inbox> inbox) noexcept : inbox_(std::move(inbox)) {}

    [[nodiscard]] bool post_callback(detail::Callback callback) const;

    std::shared_ptr<detail::Inbox> inbox_;
};

}  // namespace mayfly
