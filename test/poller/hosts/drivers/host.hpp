#pragma once

#include <chrono>
#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include <mayfly/completion.hpp>

#include "../host_loop.hpp"

namespace hosts {

using Callback = std::function<void()>;

/// A real host loop behind one face. Each driver's program links one.
class Host : mayfly::detail::Pinned {
public:
    virtual ~Host() = default;

    /// Makes another adapter. Dropping it detaches.
    [[nodiscard]] virtual std::shared_ptr<void> attach() = 0;
    /// One iteration, which with `block` sleeps until there is something to do.
    virtual void iterate(bool block) = 0;
    /// The host's own one-shot timer.
    virtual void after(std::chrono::milliseconds delay, Callback callback) = 0;
    /// The host's own quickest way to run a callback soon.
    virtual void post(Callback callback) { after({}, std::move(callback)); }

    /// Runs the loop until it has nothing to wait for. False for a host that never ends by itself.
    virtual bool run_dry() { return false; }

    /// Waits in a routine for the host's own timer, in the way that suits the host.
    virtual void wait_for_timer(std::chrono::milliseconds delay) {
        mayfly::wait_for_callback([&](mayfly::Completion<> done) { after(delay, std::move(done)); });
    }

    /// Whether `run_modal` is the host's own loop. One that cannot be entered twice gets a plain `poll` loop.
    [[nodiscard]] virtual bool nests() const { return false; }
    virtual void run_modal() {
        modal_ = true;
        poll_until([this] { return !modal_; });
    }
    virtual void end_modal() { modal_ = false; }

    template <std::predicate Done>
    void run_until(Done done) {
        while (!done()) iterate(true);
    }

private:
    bool modal_ = false;
};

std::unique_ptr<Host> make_host();

}  // namespace hosts
