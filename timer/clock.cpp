#include <mayfly/clock.hpp>

namespace mayfly {

Clock::time_point Clock::now() noexcept { return std::chrono::steady_clock::now(); }

}  // namespace mayfly
