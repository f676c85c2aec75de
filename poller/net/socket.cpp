// Making, adopting and asking sockets: all that never has to wait for a peer.

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <stdexcept>
#include <system_error>

#include <fmt/format.h>

#include "native_address.hpp"
#include "sockets.hpp"

namespace mayfly::detail {
namespace {

const char* name_of(Protocol protocol) {
    if (protocol == Protocol::local) return "Unix stream";
    return protocol == Protocol::tcp ? "TCP" : "UDP";
}

int type_of(Protocol protocol) { return protocol == Protocol::udp ? SOCK_DGRAM : SOCK_STREAM; }

[[noreturn]] void fail(const char* action, const Address& address) {
    const int error = errno;
    throw_system_error(error, action, address.to_string());
}

[[noreturn]] void fail(const char* action, int fd) {
    const int error = errno;
    throw_system_error(error, action, descriptor_name(fd));
}

/// `query` is `getsockname` or `getpeername`. Leaves `errno` if it gives nothing.
std::optional<Address> ask_address(int (*query)(int, sockaddr*, socklen_t*), int fd) {
    NativeAddress native;
    if (query(fd, native.get(), &native.size) != 0) return std::nullopt;
    return native.address();
}

std::optional<int> ask_option(int fd, int level, int name) {
    int value = 0;
    socklen_t size = sizeof value;
    if (getsockopt(fd, level, name, &value, &size) != 0) return std::nullopt;
    return value;
}

bool set_option(int fd, int level, int name, int value) {
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

void check_kind(int fd, Protocol protocol, bool listening) {
    const auto ask = [fd](int name) {
        const auto value = ask_option(fd, SOL_SOCKET, name);
        if (!value) fail("adopt", fd);
        return *value;
    };
    const int family = ask(SO_DOMAIN);
    const bool right_family =
        protocol == Protocol::local ? family == AF_UNIX : family == AF_INET || family == AF_INET6;
    if (right_family && ask(SO_TYPE) == type_of(protocol) &&
        ask(SO_ACCEPTCONN) == static_cast<int>(listening))
        return;
    throw std::invalid_argument(fmt::format("mayfly: cannot adopt descriptor {}: it is not a {} {}", fd,
                                            name_of(protocol), listening ? "listener" : "socket"));
}

}  // namespace

Descriptor open_socket(Protocol protocol, const Address& address, const SocketOptions& options,
                       const char* action) {
    if ((protocol == Protocol::local) != (address.family() == Address::Family::local)) {
        throw std::invalid_argument(fmt::format("mayfly: cannot {} {}: that is no address for {}", action,
                                                address.to_string(), name_of(protocol)));
    }
    const int family = NativeAddress(address).family();
    Descriptor made(socket(family, type_of(protocol) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!made) fail(action, address);

    const auto set = [&](int level, int name, int value) {
        if (!set_option(made.get(), level, name, value)) fail("set the options of a socket for", address);
    };
    if (options.reuse_port && protocol != Protocol::local) set(SOL_SOCKET, SO_REUSEPORT, 1);
    // Either way, since the default is a setting of the machine.
    if (family == AF_INET6) set(IPPROTO_IPV6, IPV6_V6ONLY, static_cast<int>(options.ipv6_only));
    if (options.no_delay && protocol == Protocol::tcp) set(IPPROTO_TCP, TCP_NODELAY, 1);
    if (options.keep_alive && protocol == Protocol::tcp) set(SOL_SOCKET, SO_KEEPALIVE, 1);
    if (options.broadcast && protocol == Protocol::udp) set(SOL_SOCKET, SO_BROADCAST, 1);
    if (options.receive_buffer) set(SOL_SOCKET, SO_RCVBUF, *options.receive_buffer);
    if (options.send_buffer) set(SOL_SOCKET, SO_SNDBUF, *options.send_buffer);
    return made;
}

std::shared_ptr<Endpoint> bind_socket(Protocol protocol, const Address& address,
                                      const SocketOptions& options) {
    Descriptor made = open_socket(protocol, address, options, "bind");
    NativeAddress native(address);
    // So that a restarted server need not wait for its old connections to expire.
    if (protocol == Protocol::tcp && !set_option(made.get(), SOL_SOCKET, SO_REUSEADDR, 1))
        fail("bind", address);
    if (bind(made.get(), native.get(), native.size) != 0) fail("bind", address);
    if (protocol != Protocol::udp && listen(made.get(), options.backlog) != 0) fail("listen on", address);
    return std::make_shared<Endpoint>(std::move(made));
}

std::shared_ptr<Endpoint> bind_socket(Protocol protocol, std::string_view host, int port,
                                      const SocketOptions& options) {
    const std::vector<Address> addresses = resolve(host, port);
    for (const Address& address : std::span(addresses).first(addresses.size() - 1)) {
        try {
            return bind_socket(protocol, address, options);
        } catch (const std::system_error& error) {
            // A port that is taken is an error: clients would reach its holder first.
            if (error.code() != std::errc::address_not_available &&
                error.code() != std::errc::address_family_not_supported)
                throw;
        }
    }
    return bind_socket(protocol, addresses.back(), options);
}

std::shared_ptr<Connection> adopt_connection(Protocol protocol, Descriptor socket) {
    check_kind(socket.get(), protocol, false);
    auto peer = ask_address(getpeername, socket.get());
    if (!peer) fail("adopt", socket.get());
    return std::make_shared<Connection>(std::move(socket), *std::move(peer));
}

std::shared_ptr<Endpoint> adopt_endpoint(Protocol protocol, Descriptor socket) {
    const int fd = socket.get();
    check_kind(fd, protocol, protocol != Protocol::udp);
    // `accept` has no flag like MSG_DONTWAIT.
    if (protocol != Protocol::udp && fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) != 0)
        fail("adopt", fd);
    return std::make_shared<Endpoint>(std::move(socket));
}

Endpoint::Endpoint(Descriptor socket) : Watch(std::move(socket)) { address = local_address_of(*this); }

Address local_address_of(const Watch& watch) {
    auto address = ask_address(getsockname, watch.fd());
    if (!address) watch.fail(errno, "get the local address of");
    return *std::move(address);
}

Address peer_address_of(const Watch& watch) {
    auto address = ask_address(getpeername, watch.fd());
    if (!address) watch.fail(errno, "get the peer's address of");
    return *std::move(address);
}

int option_of(const Watch& watch, int level, int name) {
    const auto value = ask_option(watch.fd(), level, name);
    if (!value) watch.fail(errno, "get an option of");
    return *value;
}

void set_option_of(const Watch& watch, int level, int name, int value) {
    if (!set_option(watch.fd(), level, name, value)) watch.fail(errno, "set an option of");
}

}  // namespace mayfly::detail
