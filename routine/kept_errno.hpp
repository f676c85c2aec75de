#pragma once

#include <cerrno>

#include <mayfly/detail/pinned.hpp>

namespace mayfly::detail {

/// Puts `errno` back as it was, after calls that the user's code did not ask for. Safe in a signal handler.
class KeptErrno : Pinned {
public:
    KeptErrno() noexcept = default;
    ~KeptErrno() { errno = saved_; }

private:
    int saved_ = errno;
};

}  // namespace mayfly::detail
