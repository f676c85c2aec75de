#include <mayfly/hosts/libevent.hpp>

#include <list>

#include "host.hpp"

namespace hosts {
namespace {

class Libevent final : public Host {
public:
    Libevent() {
        // Its default clock is a coarse one, which would flatter the routines' timers.
        event_config* config = event_config_new();
        event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);
        base_ = event_base_new_with_config(config);
        event_config_free(config);
    }

    ~Libevent() override { event_base_free(base_); }

    std::shared_ptr<void> attach() override { return std::make_shared<mayfly::LibeventHost>(base_); }

    void iterate(bool block) override { event_base_loop(base_, EVLOOP_ONCE | (block ? 0 : EVLOOP_NONBLOCK)); }

    void after(std::chrono::milliseconds delay, Callback callback) override {
        const auto fire = [](evutil_socket_t /*fd*/, short /*events*/, void* held) {
            std::exchange(*static_cast<Callback*>(held), nullptr)();
        };
        const timeval time{.tv_sec = delay.count() / 1000, .tv_usec = delay.count() % 1000 * 1000};
        while (!callbacks_.empty() && !callbacks_.front()) callbacks_.pop_front();
        event_base_once(base_, -1, EV_TIMEOUT, fire, &callbacks_.emplace_back(std::move(callback)), &time);
    }

    bool run_dry() override { return event_base_dispatch(base_) == 1; }

private:
    event_base* base_;
    std::list<Callback> callbacks_;
};

}  // namespace

std::unique_ptr<Host> make_host() { return std::make_unique<Libevent>(); }

}  // namespace hosts
