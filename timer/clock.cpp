#include <mayfly/clock.hpp>

#include "held_time.hpp"

namespace mayfly {

[[gnu::tls_model("initial-exec")]] constinit thread_local detail::HeldTime detail::held_time{};

Clock::time_point Clock::now() noexcept {
    return detail::held_time.held ? detail::held_time.now : detail::real_now();
}

}  // namespace mayfly
