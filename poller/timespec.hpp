#pragma once

#include <ctime>

#include <mayfly/clock.hpp>

namespace mayfly::detail {

/// `span` is not negative.
constexpr timespec to_timespec(Clock::duration span) noexcept {
    return {.tv_sec = span.count() / std::nano::den, .tv_nsec = span.count() % std::nano::den};
}

}  // namespace mayfly::detail
