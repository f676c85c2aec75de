#pragma once

// What both programs share. Streams in memory leave only the buffering to be timed.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <concepts>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/program.hpp"

namespace bench {

/// About what one system call moves through a pipe or a socket.
constexpr std::size_t largest_step = 65536;

/// `size` bytes, of which the last is a newline.
inline std::string line_of(Count size) { return std::string(static_cast<std::size_t>(size) - 1, 'x') + '\n'; }

/// Gives one line over and over.
class Source {
public:
    explicit Source(Count line_size) {
        for (const std::string line = line_of(line_size); text_.size() < largest_step;) text_ += line;
    }

    std::size_t read_some(std::span<char> buffer) {
        const std::size_t count = text_.copy(buffer.data(), std::min(buffer.size(), largest_step), position_);
        position_ = (position_ + count) % text_.size();
        return count;
    }

private:
    std::string text_;
    std::size_t position_ = 0;
};

/// Copies what it is given, and counts it.
struct Sink {
    std::size_t write_some(std::string_view data) {
        const std::size_t count = data.copy(last.data(), last.size());
        total += static_cast<Count>(count);
        return count;
    }

    std::vector<char> last = std::vector<char>(largest_step);
    Count total = 0;
};

/// The time of one call of `operation`, which says whether its result was right.
double repeat(std::string_view promise, std::predicate auto operation) {
    Meter meter;
    while (meter.next()) check(operation(), promise);
    return meter.elapsed_per_operation();
}

/// The path of a nameless file that holds `line_of(size)` until the process ends.
inline std::string scratch_file(Count size) {
    const int fd = open("/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    check(write(fd, line_of(size).data(), static_cast<std::size_t>(size)) == size, "a file can be made");
    return "/proc/self/fd/" + std::to_string(fd);
}

/// A command that prints `size` bytes.
inline std::vector<std::string> printer_of(Count size) {
    return {"dd",         "if=/dev/zero", "bs=64K", "iflag=count_bytes", "count=" + std::to_string(size),
            "status=none"};
}

}  // namespace bench
