#pragma once

namespace mayfly::detail {

/// Whether `exit()` is destroying globals, which it does on its caller's thread, whoever owns them.
bool process_is_exiting() noexcept;

}  // namespace mayfly::detail
