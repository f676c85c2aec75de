#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace mayfly {
namespace detail {
class NativeAddress;
}

/// Where a socket is: an IPv4 or IPv6 address with a port, or a Unix socket's path. Nothing here waits.
class Address {
public:
    enum class Family : std::uint8_t { ipv4, ipv6, local };

    /// 0.0.0.0, port 0.
    Address() = default;

    /// From numbers, such as "127.0.0.1", "::1" or "fe80::1%eth0"; `resolve` takes names. Throws
    /// `std::invalid_argument` for anything else, or for a port outside 0 to 65535.
    [[nodiscard]] static Address ip(std::string_view host, int port);

    /// A Unix socket's path. One that starts with a zero byte is in the abstract namespace. Throws
    /// `std::invalid_argument` if it is empty or over 107 bytes.
    [[nodiscard]] static Address local(std::string_view path);

    [[nodiscard]] Family family() const noexcept { return family_; }
    /// What `ip` or `local` would take. Empty for a Unix socket that has no name.
    [[nodiscard]] std::string host() const;
    /// 0 for a Unix socket.
    [[nodiscard]] std::uint16_t port() const noexcept { return port_; }
    /// For people: `127.0.0.1:80`, `[::1]:80` or a path in quotes.
    [[nodiscard]] std::string to_string() const;

    bool operator==(const Address&) const = default;

private:
    friend detail::NativeAddress;

    // No variant: when a copy runs out of memory, GCC 12's destroys a string that it never made.
    std::string path_;
    std::array<unsigned char, 16> bytes_{};
    std::uint32_t scope_ = 0;
    std::uint16_t port_ = 0;
    Family family_ = Family::ipv4;
};

/// The addresses of a host, in the system's order of preference; never none. A name is looked up on a worker
/// thread while the routine waits, and a cancel abandons the lookup. Numbers need no wait. Throws
/// `std::invalid_argument` as `Address::ip` does, and `std::system_error` if the lookup fails.
[[nodiscard]] std::vector<Address> resolve(std::string_view host, int port);

/// The category of failed lookups. Its codes are the `EAI_` values of `getaddrinfo`. Never waits.
[[nodiscard]] const std::error_category& lookup_category() noexcept;

}  // namespace mayfly
