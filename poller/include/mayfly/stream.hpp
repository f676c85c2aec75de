#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <string_view>

#include <mayfly/watched_descriptor.hpp>

namespace mayfly {

/// `read_some` waits for at least one byte and returns the count, or 0 at the end of the stream. If it
/// throws, it has taken nothing.
template <class S>
concept ReadStream = requires(S& stream, std::span<char> buffer) {
    { stream.read_some(buffer) } -> std::same_as<std::size_t>;
};

/// `write_some` waits until it can write at least one byte, and returns the count. If it throws, it has
/// written nothing.
template <class S>
concept WriteStream = requires(S& stream, std::string_view data) {
    { stream.write_some(data) } -> std::same_as<std::size_t>;
};

/// A stream that goes both ways.
template <class S>
concept Stream = ReadStream<S> && WriteStream<S>;

/// The stream ended before all the bytes that were asked for had come.
class EndOfStream : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

namespace detail {

class StreamWatch;

[[noreturn, gnu::cold]] void throw_end_of_stream(std::string_view name, std::size_t got, std::size_t wanted);

}  // namespace detail

/// The calls that pipes and stream sockets share. One routine may read while another writes. Failures throw
/// `std::system_error`, and a peer that has gone raises no SIGPIPE.
///
/// A call of several steps can be cancelled, or fail, between them. Its form with `done` starts at that
/// offset and keeps it up to date, so that the same call can be made again to carry on.
class DescriptorStream : public WatchedDescriptor {
public:
    /// Waits for at least one byte, and returns the count: 0 at the end of the stream, or for an empty
    /// buffer.
    [[nodiscard]] std::size_t read_some(std::span<char> buffer);

    /// Waits until the buffer is full. Throws `EndOfStream`.
    void read_exact(std::span<char> buffer, std::size_t& done);
    void read_exact(std::span<char> buffer) {
        std::size_t done = 0;
        read_exact(buffer, done);
    }

    /// Waits until some of the data can be written, and returns the count.
    [[nodiscard]] std::size_t write_some(std::string_view data);

    /// Waits until the system has taken all the data.
    void write_all(std::string_view data, std::size_t& done);
    void write_all(std::string_view data) {
        std::size_t done = 0;
        write_all(data, done);
    }

    /// Writes the pieces as if they were joined, without copying them. Waits until the system has taken all.
    void write_all(std::span<const std::string_view> pieces, std::size_t& done);
    void write_all(std::span<const std::string_view> pieces) {
        std::size_t done = 0;
        write_all(pieces, done);
    }

protected:
    DescriptorStream() = default;
    explicit DescriptorStream(std::shared_ptr<detail::StreamWatch> watch) noexcept;

private:
    [[nodiscard]] std::shared_ptr<detail::StreamWatch> stream() const;
};

}  // namespace mayfly
