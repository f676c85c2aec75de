#pragma once

#include <uv.h>

#include <memory>
#include <optional>
#include <system_error>
#include <utility>

#include <mayfly/host_link.hpp>

namespace mayfly {

/// Runs this thread's routines inside a libuv loop. While attached it keeps `uv_run` going. The loop may end
/// first, by closing every handle with `uv_walk`, as long as its close callback does not free this one.
class LibuvHost {
public:
    /// Attaches. Throws what `HostLink` does. Never waits.
    explicit LibuvHost(uv_loop_t* loop, Clock::duration budget = HostLink::default_budget)
        : link_(std::in_place, budget) {
        if (loop == nullptr) detail::misuse("LibuvHost was given a null loop");
        auto watch = std::make_unique<Watch>();
        if (const int error = uv_poll_init(loop, watch.get(), link_->fd()); error != 0) {
            throw std::system_error(-error, std::generic_category(), "mayfly: uv_poll_init");
        }
        watch->link = &*link_;
        watch_.reset(watch.release());
        uv_poll_start(watch_.get(), UV_READABLE, [](uv_poll_t* poll, int /*status*/, int /*events*/) {
            static_cast<Watch*>(poll)->link->dispatch_or_abort();
        });
    }

    /// Detaches, as destruction does; a routine may do either. Like any closed handle, this one needs one
    /// more pass of `uv_run` before `uv_loop_close`. Never waits.
    void detach() noexcept {
        watch_.reset();
        link_.reset();
    }

private:
    struct Watch : uv_poll_t {
        const HostLink* link;
        uv_close_cb others_callback;
    };

    struct Close {
        void operator()(Watch* watch) const noexcept {
            // No call tells a handle that is closing from one that is closed.
            constexpr unsigned closed_flag = 2;
            auto* handle = reinterpret_cast<uv_handle_t*>(watch);
            if (uv_is_closing(handle) == 0) {
                uv_close(handle, release);
            } else if ((handle->flags & closed_flag) == 0) {
                watch->others_callback = std::exchange(handle->close_cb, release);
            } else {
                delete watch;
            }
        }
    };

    static void release(uv_handle_t* handle) {
        const std::unique_ptr<Watch> watch(reinterpret_cast<Watch*>(handle));
        if (watch->others_callback != nullptr) watch->others_callback(handle);
    }

    std::optional<HostLink> link_;
    std::unique_ptr<Watch, Close> watch_;
};

}  // namespace mayfly
