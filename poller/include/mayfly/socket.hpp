#pragma once

#include <concepts>
#include <optional>

#include <mayfly/address.hpp>
#include <mayfly/stream.hpp>
#include <mayfly/watched_descriptor.hpp>

// What TCP, UDP and Unix sockets share. Those that the library makes are close-on-exec and non-blocking.
// Failures throw `std::system_error`, which names the operation and the address.

namespace mayfly {

/// Set before a socket binds or connects. Each kind of socket takes those that apply to it, and a TCP
/// listener's connections inherit its options.
struct SocketOptions {
    /// Lets several sockets, one for each thread, bind one port and share its traffic.
    bool reuse_port = false;
    /// Makes "::" mean IPv6 alone, instead of both versions.
    bool ipv6_only = false;
    /// TCP: sends each write at once. Gather small ones with `BufferedWriter`.
    bool no_delay = true;
    /// TCP: probes a silent connection, and fails it if the peer has gone.
    bool keep_alive = false;
    /// UDP: allows sending to broadcast addresses.
    bool broadcast = false;
    /// The kernel's buffers, in bytes.
    std::optional<int> receive_buffer = std::nullopt;
    std::optional<int> send_buffer = std::nullopt;
    /// How many connections may wait for `accept`. The kernel caps it at `net.core.somaxconn`.
    int backlog = 65535;
};

namespace detail {

// Inline code calls these, and they would otherwise be hidden along with `Watch`.
[[gnu::visibility("default")]] Address local_address_of(const Watch& watch);
[[gnu::visibility("default")]] int option_of(const Watch& watch, int level, int name);
[[gnu::visibility("default")]] void set_option_of(const Watch& watch, int level, int name, int value);

/// Adds the calls that every socket has. None of them waits.
template <std::derived_from<WatchedDescriptor> Base>
class Socket : public Base {
public:
    /// Never waits.
    [[nodiscard]] Address local_address() const { return local_address_of(*this->share()); }

    /// These are `getsockopt` and `setsockopt`, for any option that is an `int`. Neither waits.
    [[nodiscard]] int option(int level, int name) const { return option_of(*this->share(), level, name); }
    void set_option(int level, int name, int value) { set_option_of(*this->share(), level, name, value); }

protected:
    Socket() = default;
    template <std::derived_from<Watch> Kind>
    Socket(std::shared_ptr<Kind> watch) noexcept : Base(std::move(watch)) {}
};

}  // namespace detail

/// A connection: the base of `TcpStream` and `UnixStream`.
class SocketStream : public detail::Socket<DescriptorStream> {
public:
    /// Half-close: the peer reads what was written and then the end of the stream, and can still answer.
    /// Never waits.
    void shutdown_write();

protected:
    using Socket::Socket;
};

}  // namespace mayfly
