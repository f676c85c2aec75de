#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>

#include <cerrno>
#include <optional>
#include <system_error>

#include <mayfly/host_link.hpp>

namespace mayfly {

/// Runs this thread's routines inside a libevent base. While attached it keeps `event_base_dispatch` going.
/// The base may be freed first.
class LibeventHost : detail::Pinned {
public:
    /// Attaches. Throws what `HostLink` does. Never waits.
    explicit LibeventHost(event_base* base, Clock::duration budget = HostLink::default_budget)
        : link_(std::in_place, budget) {
        if (base == nullptr) detail::misuse("LibeventHost was given a null base");
        const auto dispatch = [](evutil_socket_t /*fd*/, short /*events*/, void* link) {
            static_cast<const HostLink*>(link)->dispatch_or_abort();
        };
        event_assign(&event_, base, link_->fd(), EV_READ | EV_PERSIST, dispatch, &*link_);
        event_assign(&summons_, base, -1, 0, dispatch, &*link_);
        if (event_add(&event_, nullptr) != 0)
            throw std::system_error(errno, std::generic_category(), "mayfly: event_add");
        link_->summon_with(summon, this);
    }

    ~LibeventHost() { detach(); }

    /// Detaches, as destruction does; a routine may do either. Never waits.
    void detach() noexcept {
        if (in_base()) {
            event_del(&event_);
            event_del(&summons_);
        }
        link_.reset();
    }

private:
    /// Freeing a base removes its events. `event_pending` would tell, but it touches the base.
    [[nodiscard]] bool in_base() const noexcept {
        return (event_.ev_evcallback.evcb_flags & EVLIST_INSERTED) != 0;
    }

    static bool summon(void* host) noexcept {
        auto& self = *static_cast<LibeventHost*>(host);
        // Not `event_active`: libevent neither polls nor fires timers while events activate one another.
        constexpr timeval no_delay{};
        return self.in_base() && event_add(&self.summons_, &no_delay) == 0;
    }

    std::optional<HostLink> link_;
    event event_{};
    event summons_{};
};

}  // namespace mayfly
