#include <algorithm>
#include <map>

#include <mayfly/host_link.hpp>

#include "host.hpp"

namespace hosts {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

class Poll final : public Host {
public:
    std::shared_ptr<void> attach() override {
        auto link = std::make_shared<mayfly::HostLink>();
        link_ = link;
        return link;
    }

    void iterate(bool block) override {
        const mayfly::HostLink* link = link_.lock().get();
        pollfd watch{.fd = link != nullptr ? link->fd() : -1, .events = POLLIN, .revents = 0};
        if (poll(&watch, 1, block ? timeout() : 0) == 1 && link != nullptr) link->dispatch();
        if (!timers_.empty() && timeout() == 0) timers_.extract(timers_.begin()).mapped()();
    }

    void after(milliseconds delay, Callback callback) override {
        timers_.emplace(steady_clock::now() + delay, std::move(callback));
    }

private:
    [[nodiscard]] int timeout() const {
        if (timers_.empty()) return -1;
        const auto left = std::chrono::ceil<milliseconds>(timers_.begin()->first - steady_clock::now());
        return std::max(0, static_cast<int>(left.count()));
    }

    std::weak_ptr<mayfly::HostLink> link_;
    std::multimap<steady_clock::time_point, Callback> timers_;
};

}  // namespace

std::unique_ptr<Host> make_host() { return std::make_unique<Poll>(); }

}  // namespace hosts
