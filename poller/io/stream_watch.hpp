#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <span>

#include "watch.hpp"

namespace mayfly::detail {

/// What lies behind a `DescriptorStream`: one step of each kind, which can wait, on data that is not empty.
class [[gnu::visibility("hidden")]] StreamWatch : public Watch {
public:
    using Watch::Watch;

    virtual std::size_t read(std::span<char> buffer) = 0;
    virtual std::size_t write(std::span<iovec> pieces) = 0;
};

}  // namespace mayfly::detail
