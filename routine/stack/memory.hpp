#pragma once

#include <cstddef>
#include <map>

#include <mayfly/clock.hpp>

#include "stack/block_pool.hpp"
#include "stack/stack_pool.hpp"

namespace mayfly::detail {

/// What a thread keeps for its next routines, stacks and control blocks, and when it lets go of it.
class Memory : Pinned {
public:
    Memory();

    /// The pool for a size that the user gave. Throws `UsageError` if it is absurd.
    StackPool& pool(std::size_t stack_size);
    [[nodiscard]] StackPool& default_pool() const noexcept { return *default_pool_; }
    void set_default_stack_size(std::size_t size) { default_pool_ = &pool(size); }

    [[nodiscard]] const std::map<std::size_t, StackPool>& pools() const noexcept { return pools_; }

    [[nodiscard]] BlockPool& blocks() noexcept { return blocks_; }

    /// Releases surplus for a short while, if it is time to.
    void tidy(Clock::time_point now) noexcept;
    /// When `tidy` next has work; `time_point::max()` if it has none.
    [[nodiscard]] Clock::time_point tidy_time() const noexcept { return tidy_time_; }
    /// Releases all surplus now.
    void trim() noexcept;

private:
    [[nodiscard]] bool oversized() const noexcept;
    [[nodiscard]] bool keeps_some(const StackPool& pool) const noexcept;
    bool release_surplus(Clock::time_point stop) noexcept;
    void start_period() noexcept;

    StackPool* default_pool_ = nullptr;
    BlockPool blocks_;
    std::map<std::size_t, StackPool> pools_;
    Clock::time_point tidy_time_ = Clock::time_point::max();
};

}  // namespace mayfly::detail
