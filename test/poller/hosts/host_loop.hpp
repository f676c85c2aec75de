#pragma once

#include <poll.h>

#include <concepts>

#include <mayfly/event_loop.hpp>

namespace hosts {

inline mayfly::EventLoop& loop() { return mayfly::EventLoop::current(); }

/// Whether a host would be woken within `milliseconds`; -1 waits for it.
inline bool readable(int milliseconds = 0) {
    pollfd watch{.fd = loop().fd(), .events = POLLIN, .revents = 0};
    return poll(&watch, 1, milliseconds) == 1;
}

/// A host that knows nothing but the descriptor.
template <std::predicate Done>
void poll_until(Done done) {
    while (!done()) {
        if (readable(-1)) loop().dispatch();
    }
}

}  // namespace hosts
