#include <mayfly/udp.hpp>

#include <algorithm>

#include "native_address.hpp"
#include "sockets.hpp"

namespace mayfly {
namespace {

using detail::NativeAddress;
using detail::Protocol;

constexpr int send_flags = MSG_DONTWAIT | MSG_NOSIGNAL;

}  // namespace

UdpSocket UdpSocket::bind(std::string_view host, int port, const SocketOptions& options) {
    return {bind_socket(Protocol::udp, host, port, options)};
}

UdpSocket UdpSocket::bind(const Address& address, const SocketOptions& options) {
    return {bind_socket(Protocol::udp, address, options)};
}

UdpSocket UdpSocket::adopt(Descriptor socket) { return {adopt_endpoint(Protocol::udp, std::move(socket))}; }

void UdpSocket::connect(const Address& peer) {
    const auto watch = std::static_pointer_cast<detail::Endpoint>(share());
    NativeAddress native(peer);
    if (::connect(watch->fd(), native.get(), native.size) != 0) {
        const int error = errno;
        detail::throw_system_error(error, "connect to", peer.to_string());
    }
    watch->peer = peer;
}

void UdpSocket::send(std::string_view data) {
    share()->perform(Readiness::writable, "send on", "UdpSocket::send",
                     [&](int fd) { return ::send(fd, data.data(), data.size(), send_flags); });
}

void UdpSocket::send_to(std::string_view data, const Address& peer) {
    NativeAddress native(peer);
    share()->perform(Readiness::writable, "send on", "UdpSocket::send_to", [&](int fd) {
        const ssize_t result = sendto(fd, data.data(), data.size(), send_flags, native.get(), native.size);
        if (const int error = errno; result < 0 && error != EAGAIN && error != EINTR)
            detail::throw_system_error(error, "send to", peer.to_string());
        return result;
    });
}

Datagram UdpSocket::receive(std::span<char> buffer) {
    NativeAddress sender;
    // With MSG_TRUNC the result is the datagram's whole length.
    const std::size_t length =
        share()->perform(Readiness::readable, "receive on", "UdpSocket::receive", [&](int fd) {
            return recvfrom(fd, buffer.data(), buffer.size(), MSG_DONTWAIT | MSG_TRUNC, sender.get(),
                            &sender.size);
        });
    return {.size = std::min(length, buffer.size()),
            .truncated = length > buffer.size(),
            .sender = sender.address()};
}

}  // namespace mayfly
