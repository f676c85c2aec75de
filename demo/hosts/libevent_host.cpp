// A routine gives up on a slow libevent callback, which still comes and does no harm.

#include <fmt/core.h>

#include <mayfly/hosts/libevent.hpp>
#include <mayfly/mayfly.hpp>

using namespace std::chrono_literals;

namespace {

void wait_for_libevent(event_base* base, timeval delay) {
    const auto fire = [](evutil_socket_t /*fd*/, short /*events*/, void* done) {
        fmt::print("libevent calls back\n");
        mayfly::Completion<>::from_pointer(done)();
    };
    mayfly::wait_for_callback([&](const mayfly::Completion<>& done) {
        event_base_once(base, -1, EV_TIMEOUT, fire, done.to_pointer(), &delay);
    });
}

}  // namespace

int main() {
    event_base* base = event_base_new();
    mayfly::LibeventHost host(base);
    auto task = mayfly::spawn([&] {
        try {
            mayfly::with_timeout(100ms, [&] { wait_for_libevent(base, {.tv_sec = 1, .tv_usec = 0}); });
        } catch (const mayfly::TimedOut&) {
            fmt::print("the routine gives up\n");
        }
        host.detach();
    });
    event_base_dispatch(base);
    task.join();
    event_base_free(base);
}
