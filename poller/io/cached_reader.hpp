#pragma once

#include <sys/uio.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <span>

namespace mayfly::detail {

/// Reads a file on the caller's thread as far as the page cache has it: a trip to a worker costs many times
/// more than such a read.
class CachedReader {
public:
    static constexpr off_t current_position = -1;

    /// A file that was opened with O_DIRECT has no cache, and RWF_NOWAIT would wait for its disk.
    explicit CachedReader(bool direct = false) noexcept : refused_(direct) {}

    /// Never blocks. 0 leaves the read to a worker, which also finds any error, and the end of the file:
    /// Linux 5.9 and 5.10 can report that too early here.
    [[nodiscard]] std::size_t read(int fd, std::span<char> buffer,
                                   off_t offset = current_position) const noexcept {
        if (buffer.size() > largest || refused_.load(std::memory_order_relaxed)) return 0;
        const iovec piece{buffer.data(), buffer.size()};
        const ssize_t count = preadv2(fd, &piece, 1, offset, RWF_NOWAIT);
        if (count < 0 && errno == EOPNOTSUPP) refused_.store(true, std::memory_order_relaxed);
        return count > 0 ? static_cast<std::size_t>(count) : 0;
    }

private:
    // Copying more would hold up the loop, and takes longer than the trip.
    static constexpr std::size_t largest = std::size_t{256} << 10;

    mutable std::atomic<bool> refused_;
};

}  // namespace mayfly::detail
