#pragma once

#include <string_view>
#include <utility>

#include <mayfly/socket.hpp>

// Unix stream sockets. Paths are those of `Address::local`.

namespace mayfly {

/// One end of a connection between Unix stream sockets.
class UnixStream : public SocketStream {
public:
    /// An empty stream, to be assigned to.
    UnixStream() = default;

    /// Waits while the listener's backlog is full.
    [[nodiscard]] static UnixStream connect(std::string_view path, const SocketOptions& options = {});

    /// Two ends of one connection. Never waits.
    [[nodiscard]] static std::pair<UnixStream, UnixStream> pair();

    /// Takes over a connected Unix stream socket, and leaves its flags as found. Never waits.
    [[nodiscard]] static UnixStream adopt(Descriptor socket);

    /// Most clients have no name. Never waits.
    [[nodiscard]] Address peer_address() const;

private:
    friend class UnixListener;
    using SocketStream::SocketStream;
};

/// A Unix stream socket that takes connections.
class UnixListener : public detail::Socket<WatchedDescriptor> {
public:
    /// An empty listener, to be assigned to.
    UnixListener() = default;

    /// The path must not exist yet, and is the caller's to remove afterwards. Never waits.
    [[nodiscard]] static UnixListener bind(std::string_view path, const SocketOptions& options = {});

    /// Takes over a listening Unix stream socket, and makes it non-blocking. Never waits.
    [[nodiscard]] static UnixListener adopt(Descriptor socket);

    /// Waits for a connection, as `TcpListener::accept` does.
    [[nodiscard]] UnixStream accept();

private:
    using Socket::Socket;
};

}  // namespace mayfly
