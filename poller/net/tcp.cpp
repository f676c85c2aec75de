#include <mayfly/tcp.hpp>

#include <list>
#include <system_error>
#include <vector>

#include <fmt/format.h>

#include "native_address.hpp"
#include "sockets.hpp"

namespace mayfly {
namespace {

using detail::Connection;
using detail::Protocol;

/// Tries several addresses, so that one that never answers does not hold up the rest.
class Race {
public:
    explicit Race(const SocketOptions& options) noexcept : options_(options) {}

    /// `host` is for the error, and may be empty.
    std::shared_ptr<Connection> run(std::span<const Address> addresses, std::string_view host) {
        constexpr auto head_start = std::chrono::milliseconds(250);
        if (addresses.empty()) detail::misuse("connect needs at least one address");
        checkpoint();
        while (winner_ == nullptr) {
            if (!addresses.empty()) {
                const bool under_way = start(addresses.front());
                addresses = addresses.subspan(1);
                if (!under_way) continue;
            }
            if (attempts_.empty()) fail(host);
            wait(addresses.empty() ? Deadline::never() : Deadline::after(head_start));
            std::erase_if(attempts_, [this](const auto& attempt) { return has_ended(attempt); });
        }
        return std::move(winner_);
    }

private:
    bool start(const Address& address) {
        std::shared_ptr<Connection> attempt;
        try {
            attempt = std::make_shared<Connection>(
                open_socket(Protocol::tcp, address, options_, "connect to"), address);
        } catch (const std::system_error& error) {
            note_failure(address, error.code().value());
            return false;
        }
        if (has_ended(attempt)) return false;
        attempts_.push_back(std::move(attempt));
        return true;
    }

    bool has_ended(const std::shared_ptr<Connection>& attempt) {
        if (winner_ != nullptr) return true;
        const int error = attempt->try_connect();
        if (error == EINPROGRESS) return false;
        if (error == 0) {
            winner_ = attempt;
        } else {
            note_failure(attempt->address, error);
        }
        return true;
    }

    void wait(Deadline deadline) {
        Wait wait("TcpStream::connect");
        std::list<DescriptorClause> clauses;
        for (const auto& attempt : attempts_) clauses.emplace_back(wait, *attempt, Readiness::writable);
        wait.park(deadline);
    }

    void note_failure(const Address& address, int error) {
        if (error_ != 0) tried_ += fmt::format(" ({}) or ", std::generic_category().message(error_));
        tried_ += address.to_string();
        error_ = error;
    }

    [[noreturn]] void fail(std::string_view host) const {
        detail::throw_system_error(error_, "connect to",
                                   host.empty() ? tried_ : fmt::format("{:?} at {}", host, tried_));
    }

    const SocketOptions& options_;
    std::vector<std::shared_ptr<Connection>> attempts_;
    std::shared_ptr<Connection> winner_;
    std::string tried_;
    int error_ = 0;
};

}  // namespace

TcpStream TcpStream::connect(std::string_view host, int port, const SocketOptions& options) {
    if (auto address = detail::NativeAddress::parse_ip(host, port)) return connect(*address, options);
    return {Race(options).run(resolve(host, port), host)};
}

TcpStream TcpStream::connect(std::span<const Address> addresses, const SocketOptions& options) {
    return {Race(options).run(addresses, {})};
}

TcpStream TcpStream::adopt(Descriptor socket) { return {adopt_connection(Protocol::tcp, std::move(socket))}; }

Address TcpStream::peer_address() const { return static_cast<Connection&>(*share()).address; }

TcpListener TcpListener::bind(std::string_view host, int port, const SocketOptions& options) {
    return {bind_socket(Protocol::tcp, host, port, options)};
}

TcpListener TcpListener::bind(const Address& address, const SocketOptions& options) {
    return {bind_socket(Protocol::tcp, address, options)};
}

TcpListener TcpListener::adopt(Descriptor socket) {
    return {adopt_endpoint(Protocol::tcp, std::move(socket))};
}

TcpStream TcpListener::accept() {
    return {static_cast<detail::Endpoint&>(*share()).accept("TcpListener::accept")};
}

}  // namespace mayfly
