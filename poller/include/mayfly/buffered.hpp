#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include <mayfly/detail/pinned.hpp>
#include <mayfly/stream.hpp>

namespace mayfly {

/// No delimiter came within the limit. The bytes are still in the reader; `skip_until` drops them.
class TooLong : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

namespace detail {

/// Bytes that come in at the back and leave at the front. Memory is taken at first use.
class ByteQueue : Pinned {
public:
    class Call;

    /// Throws `UsageError` for zero.
    explicit ByteQueue(std::size_t usual_capacity);
    ~ByteQueue();

    [[nodiscard]] std::string_view bytes() const noexcept { return {block_.get() + begin_, end_ - begin_}; }
    [[nodiscard]] std::size_t usual_capacity() const noexcept { return usual_capacity_; }
    void drop(std::size_t count) noexcept { begin_ += count; }
    /// Free space at the back, of at least that size. `add` says how much of it was filled.
    std::span<char> room(std::size_t least);
    void add(std::size_t count) noexcept { end_ += count; }
    /// Gives back what a large item took, once it has left.
    void trim() noexcept;

private:
    struct Free {
        void operator()(char* block) const noexcept;
    };

    void make_room(std::size_t least);

    std::unique_ptr<char, Free> block_;  // untouched until it is filled
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
    std::size_t capacity_ = 0;
    std::size_t usual_capacity_;
    Call* call_ = nullptr;
};

inline constexpr std::size_t default_buffer_size = 16384;

}  // namespace detail

/// Gathers small writes to any stream, which it borrows. One routine uses it at a time. Destroying it
/// discards what has not been flushed, since a destructor could not report a failure. It ends a call that
/// waits with `BrokenWait`.
class BufferedWriter : detail::Pinned {
public:
    template <WriteStream S>
    explicit BufferedWriter(S& stream, std::size_t capacity = detail::default_buffer_size)
        : stream_(std::addressof(stream)),
          write_(
              [](void* target, std::string_view data) { return static_cast<S*>(target)->write_some(data); }),
          queue_(capacity) {}

    /// Takes all the data or, if it throws, none. Waits to flush first if the data does not fit.
    void write_all(std::string_view data);
    /// `write_all`, under the name that makes this a `WriteStream`. Can wait.
    std::size_t write_some(std::string_view data) {
        write_all(data);
        return data.size();
    }

    /// Waits until the stream has taken everything. If it throws, the rest stays in the buffer.
    void flush();

    /// What has not been written yet. Never waits.
    [[nodiscard]] std::string_view buffered() const noexcept { return queue_.bytes(); }

private:
    using Call = detail::ByteQueue::Call;

    void drain(Call& call);

    void* stream_;
    std::size_t (*write_)(void*, std::string_view);
    detail::ByteQueue queue_;
};

/// Reads lines and records from any stream, which it borrows. One routine uses it at a time. A call that
/// throws, `Cancelled` included, has consumed nothing: what it read is in the buffer for the next.
/// Destroying the reader ends a call that waits with `BrokenWait`.
class BufferedReader : detail::Pinned {
public:
    /// The buffer outgrows `capacity` only while one line or record needs it to.
    template <ReadStream S>
    explicit BufferedReader(S& stream, std::size_t capacity = detail::default_buffer_size)
        : stream_(std::addressof(stream)),
          read_([](void* source, std::span<char> room) { return static_cast<S*>(source)->read_some(room); }),
          queue_(capacity) {}

    /// Waits for a line, and returns it without its "\n" or "\r\n". The last one needs neither. Gives nothing
    /// at the end of the stream. Throws `TooLong` as soon as the line is known to have over `limit` bytes.
    [[nodiscard]] std::optional<std::string> read_line(std::size_t limit);

    /// Waits for the delimiter, consumes it, and returns what came before. Gives nothing at the end of the
    /// stream, but throws `EndOfStream` if that cuts a record short. Throws `TooLong` as `read_line` does.
    [[nodiscard]] std::optional<std::string> read_until(std::string_view delimiter, std::size_t limit);

    /// Waits for `count` bytes. Memory is taken as they come. Throws `EndOfStream`.
    [[nodiscard]] std::string read_exact(std::size_t count);

    /// Waits for at least one byte, and returns the count: 0 at the end of the stream, or for an empty
    /// buffer.
    [[nodiscard]] std::size_t read_some(std::span<char> buffer);

    /// Waits for the delimiter, and drops it and all before it as they come, even if it is then cancelled.
    /// False at the end of the stream.
    bool skip_until(std::string_view delimiter);

    /// What has been read and not consumed; valid until the next call. Never waits.
    [[nodiscard]] std::string_view buffered() const noexcept { return queue_.bytes(); }

    /// Flushes `writer`, which is borrowed, before each read from the stream. Replies to pipelined requests
    /// then go out together, and are never held back while the reader waits. Never waits.
    void tie(BufferedWriter& writer) noexcept { tied_ = &writer; }

private:
    using Call = detail::ByteQueue::Call;

    /// False at the end of the stream.
    bool fill(Call& call);
    /// Where the delimiter starts, or `npos` at the end of the stream.
    std::size_t find(Call& call, std::string_view delimiter, std::size_t limit, bool allow_return);
    std::string take(Call& call, std::size_t count, std::size_t dropped_after);

    void* stream_;
    std::size_t (*read_)(void*, std::span<char>);
    BufferedWriter* tied_ = nullptr;
    detail::ByteQueue queue_;
};

}  // namespace mayfly
