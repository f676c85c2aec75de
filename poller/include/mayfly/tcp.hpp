#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include <mayfly/socket.hpp>

namespace mayfly {

/// One end of a TCP connection.
class TcpStream : public SocketStream {
public:
    /// An empty stream, to be assigned to.
    TcpStream() = default;

    /// Waits for `resolve`, and then connects to any of the host's addresses.
    [[nodiscard]] static TcpStream connect(std::string_view host, int port,
                                           const SocketOptions& options = {});

    /// Waits for a connection to one of the addresses. They are tried in order: the next starts when one
    /// fails or has been silent for 250 ms, and the first to answer wins. The error names them all.
    [[nodiscard]] static TcpStream connect(std::span<const Address> addresses,
                                           const SocketOptions& options = {});
    [[nodiscard]] static TcpStream connect(const Address& address, const SocketOptions& options = {}) {
        return connect({&address, 1}, options);
    }

    /// Takes over a connected TCP socket, and leaves its flags as found. Never waits.
    [[nodiscard]] static TcpStream adopt(Descriptor socket);

    /// Known even after a reset or `close`. Never waits.
    [[nodiscard]] Address peer_address() const;

private:
    friend class TcpListener;
    using SocketStream::SocketStream;
};

/// A TCP socket that takes connections.
class TcpListener : public detail::Socket<WatchedDescriptor> {
public:
    /// An empty listener, to be assigned to.
    TcpListener() = default;

    /// Listens on the first of the host's addresses that this machine has. Port 0 picks a free one. Waits
    /// only to look a name up.
    [[nodiscard]] static TcpListener bind(std::string_view host, int port, const SocketOptions& options = {});
    /// Never waits.
    [[nodiscard]] static TcpListener bind(const Address& address, const SocketOptions& options = {});

    /// Takes over a listening TCP socket, and makes it non-blocking. Never waits.
    [[nodiscard]] static TcpListener adopt(Descriptor socket);

    /// Waits for a connection. While descriptors or kernel memory have run out, clients stay queued and it
    /// tries again every so often; it says so on stderr, once.
    [[nodiscard]] TcpStream accept();

    /// Never waits.
    [[nodiscard]] std::uint16_t port() const { return local_address().port(); }

private:
    using Socket::Socket;
};

}  // namespace mayfly
