#pragma once

#include <cstddef>
#include <memory>
#include <string>

namespace mayfly {
namespace detail {
class Recorder;
}

/// While it lives, records this thread's switches and wake-ups. It writes them, when it ends, as a JSON file
/// that Perfetto opens: a track for each routine, and an arrow from each waker.
class [[nodiscard]] Trace {
public:
    /// Creates the file now, or throws `std::system_error`. Only the last `capacity` events are kept, at
    /// 48 bytes each, with the names of the routines in them.
    explicit Trace(const std::string& path, std::size_t capacity = 1'000'000);
    Trace(Trace&&) noexcept;
    Trace& operator=(Trace&&) noexcept;
    /// Finishes the trace, and reports a failure to write on stderr. The end of the thread does the same.
    ~Trace();

    /// Stops recording and writes the file, which blocks the thread meanwhile. Throws `std::system_error`.
    /// Calling it again does nothing.
    void finish();

private:
    std::unique_ptr<detail::Recorder> recorder_;
};

}  // namespace mayfly
