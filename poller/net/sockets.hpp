#pragma once

#include <chrono>
#include <memory>
#include <string_view>

#include <mayfly/socket.hpp>

#include "io/stream_watch.hpp"

namespace mayfly::detail {

/// A connection. Errors name it by `address`.
class [[gnu::visibility("hidden")]] Connection final : public StreamWatch {
public:
    Connection(Descriptor socket, Address address) noexcept
        : StreamWatch(std::move(socket)), address(std::move(address)) {}

    [[nodiscard]] std::string name() const override { return address.to_string(); }
    std::size_t read(std::span<char> buffer) override;
    std::size_t write(std::span<iovec> pieces) override;

    /// Starts connecting to `address`, or asks how that went. Returns 0 once connected, `EINPROGRESS`, or the
    /// failure.
    [[nodiscard]] int try_connect() const;

    const Address address;

private:
    const bool local_ = address.family() == Address::Family::local;
    bool stopped_short_ = true;  // the last read did
};

/// A listener or a datagram socket.
class [[gnu::visibility("hidden")]] Endpoint final : public Watch {
public:
    /// Takes a socket that is bound already.
    explicit Endpoint(Descriptor socket);

    [[nodiscard]] std::string name() const override {
        return peer ? address.to_string() + ", connected to " + peer->to_string() : address.to_string();
    }
    /// `what` is for `Wait`.
    std::shared_ptr<Connection> accept(const char* what);

    Address address;
    std::optional<Address> peer;

private:
    bool warned_ = false;
};

/// Pauses between tries at something whose end no descriptor announces.
class Backoff {
public:
    Deadline next() {
        pause_ = std::min(2 * pause_, longest);
        return Deadline::after(pause_);
    }

private:
    static constexpr std::chrono::microseconds longest{64'000};
    std::chrono::microseconds pause_{500};
};

enum class Protocol : std::uint8_t { tcp, udp, local };

/// A new socket with its options set, for use with `address`. `action` is for errors.
Descriptor open_socket(Protocol protocol, const Address& address, const SocketOptions& options,
                       const char* action);
/// Binds a new socket and, unless it is for UDP, listens.
std::shared_ptr<Endpoint> bind_socket(Protocol protocol, const Address& address,
                                      const SocketOptions& options);
std::shared_ptr<Endpoint> bind_socket(Protocol protocol, std::string_view host, int port,
                                      const SocketOptions& options);

/// Each throws unless the socket is of that kind.
std::shared_ptr<Connection> adopt_connection(Protocol protocol, Descriptor socket);
std::shared_ptr<Endpoint> adopt_endpoint(Protocol protocol, Descriptor socket);

Address peer_address_of(const Watch& watch);

}  // namespace mayfly::detail
