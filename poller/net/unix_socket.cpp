#include <mayfly/unix_socket.hpp>

#include <sys/socket.h>

#include <array>

#include "sockets.hpp"

namespace mayfly {

using detail::Protocol;

UnixStream UnixStream::connect(std::string_view path, const SocketOptions& options) {
    const Address address = Address::local(path);
    checkpoint();
    auto connection = std::make_shared<detail::Connection>(
        open_socket(Protocol::local, address, options, "connect to"), address);
    for (detail::Backoff backoff;;) {
        const int error = connection->try_connect();
        if (error == 0) return {std::move(connection)};
        if (error != EAGAIN) connection->fail(error, "connect to");
        // The backlog is full, and epoll does not tell when it has room.
        Wait("UnixStream::connect").park(backoff.next());
    }
}

std::pair<UnixStream, UnixStream> UnixStream::pair() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
        detail::throw_system_error(errno, "make", "a pair of Unix sockets");
    Descriptor first(ends[0]);
    Descriptor second(ends[1]);
    return {adopt(std::move(first)), adopt(std::move(second))};
}

UnixStream UnixStream::adopt(Descriptor socket) {
    return {adopt_connection(Protocol::local, std::move(socket))};
}

Address UnixStream::peer_address() const { return peer_address_of(*share()); }

UnixListener UnixListener::bind(std::string_view path, const SocketOptions& options) {
    return {bind_socket(Protocol::local, Address::local(path), options)};
}

UnixListener UnixListener::adopt(Descriptor socket) {
    return {adopt_endpoint(Protocol::local, std::move(socket))};
}

UnixStream UnixListener::accept() {
    return {static_cast<detail::Endpoint&>(*share()).accept("UnixListener::accept")};
}

}  // namespace mayfly
