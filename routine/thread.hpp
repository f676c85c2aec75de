#pragma once

namespace mayfly::detail {

/// How many forks lie between the first environment and this process.
unsigned fork_count() noexcept;

}  // namespace mayfly::detail
