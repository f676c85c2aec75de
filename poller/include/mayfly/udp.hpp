#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <mayfly/socket.hpp>

namespace mayfly {

/// What `UdpSocket::receive` put in the buffer.
struct Datagram {
    std::size_t size = 0;
    /// The datagram was longer than the buffer, and the rest is gone. 65,535 bytes hold any.
    bool truncated = false;
    Address sender;
};

/// Sends and receives datagrams, over IPv4 or IPv6.
class UdpSocket : public detail::Socket<WatchedDescriptor> {
public:
    /// An empty socket, to be assigned to.
    UdpSocket() = default;

    /// Binds the first of the host's addresses that this machine has. Port 0 picks a free one. Waits only to
    /// look a name up.
    [[nodiscard]] static UdpSocket bind(std::string_view host, int port, const SocketOptions& options = {});
    /// Never waits.
    [[nodiscard]] static UdpSocket bind(const Address& address, const SocketOptions& options = {});

    /// Takes over a UDP socket, and leaves its flags as found. Never waits.
    [[nodiscard]] static UdpSocket adopt(Descriptor socket);

    /// From now on `send` goes to `peer`, only its datagrams are received, and its refusals are errors. Never
    /// waits.
    void connect(const Address& peer);

    /// Each of these waits for room in the kernel's buffer, and sends one datagram, which may be empty.
    void send(std::string_view data);
    void send_to(std::string_view data, const Address& peer);

    /// Waits for one datagram.
    [[nodiscard]] Datagram receive(std::span<char> buffer);

    /// Never waits.
    [[nodiscard]] std::uint16_t port() const { return local_address().port(); }

private:
    using Socket::Socket;
};

}  // namespace mayfly
