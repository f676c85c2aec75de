#pragma once

namespace mayfly::detail {

/// Base of types that others point at, and that therefore neither copy nor move.
class Pinned {
public:
    Pinned(const Pinned&) = delete;
    Pinned(Pinned&&) = delete;
    Pinned& operator=(const Pinned&) = delete;
    Pinned& operator=(Pinned&&) = delete;

protected:
    Pinned() = default;
    ~Pinned() = default;
};

}  // namespace mayfly::detail
