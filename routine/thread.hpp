#pragma once

namespace mayfly::detail {

/// How many forks lie between the first environment and this process.
unsigned fork_count() noexcept;

/// Whether `exit()` is destroying globals, which it does on its caller's thread, whoever owns them.
bool process_is_exiting() noexcept;

}  // namespace mayfly::detail
