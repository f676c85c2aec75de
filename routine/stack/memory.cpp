#include "stack/memory.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace mayfly::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kibibyte = 1024;
constexpr std::size_t default_stack_size = 256 * kibibyte;
constexpr std::size_t least_asked = 4 * kibibyte;
constexpr std::size_t least_given = 16 * kibibyte;  // what a throw and the dynamic linker need
constexpr std::size_t largest = kibibyte * kibibyte * kibibyte;
constexpr std::size_t kept_pools = 8;

constexpr auto period = 250ms;
constexpr auto longest_tidy = 150us;

}  // namespace

Memory::Memory() { set_default_stack_size(default_stack_size); }

StackPool& Memory::pool(std::size_t stack_size) {
    if (stack_size < least_asked || stack_size > largest) {
        throw UsageError(
            fmt::format("mayfly: a stack size of {} bytes is out of range; give 4 KiB to 1 GiB", stack_size));
    }
    const std::size_t page = Slab::page_size();
    const std::size_t size = (std::max(stack_size, least_given) + page - 1) / page * page;
    return pools_.try_emplace(size, size).first->second;
}

void Memory::tidy(Clock::time_point now) noexcept {
    if (tidy_time_ != Clock::time_point::max()) {
        if (now < tidy_time_ || !release_surplus(now + longest_tidy)) return;
        tidy_time_ = Clock::time_point::max();
    }
    if (oversized()) {
        start_period();
        tidy_time_ = now + period;
    }
}

void Memory::trim() noexcept {
    start_period();
    release_surplus(Clock::time_point::max());
    tidy_time_ = Clock::time_point::max();
}

bool Memory::keeps_some(const StackPool& pool) const noexcept {
    return &pool == default_pool_ || pools_.size() <= kept_pools;
}

bool Memory::oversized() const noexcept {
    return blocks_.oversized() || std::ranges::any_of(pools_, [this](const auto& entry) {
               return entry.second.oversized(keeps_some(entry.second));
           });
}

bool Memory::release_surplus(Clock::time_point stop) noexcept {
    const auto late = [stop] { return std::chrono::steady_clock::now() > stop; };
    for (auto& [size, pool] : pools_) {
        while (pool.trim(keeps_some(pool))) {
            if (late()) return false;
        }
    }
    std::erase_if(pools_,
                  [this](const auto& entry) { return entry.second.empty() && !keeps_some(entry.second); });
    while (blocks_.trim()) {
        if (late()) return false;
    }
    return true;
}

void Memory::start_period() noexcept {
    for (auto& [size, pool] : pools_) pool.start_period();
    blocks_.start_period();
}

}  // namespace mayfly::detail
