#include <mayfly/address.hpp>

#include <arpa/inet.h>
#include <net/if.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstddef>
#include <cstring>
#include <stdexcept>

#include <fmt/format.h>

#include "io/watch.hpp"
#include "native_address.hpp"

namespace mayfly {
namespace {

constexpr std::size_t longest_path = sizeof(sockaddr_un::sun_path) - 1;
constexpr std::size_t path_offset = offsetof(sockaddr_un, sun_path);

/// The index of an interface, given by name or number; 0 if there is none.
std::uint32_t scope_of(const std::string& zone) {
    std::uint32_t index = 0;
    const auto [end, error] = std::from_chars(zone.data(), zone.data() + zone.size(), index);
    if (error == std::errc() && *end == '\0') return index;
    index = if_nametoindex(zone.c_str());
    if (const int failure = errno; index == 0 && failure != ENODEV)
        detail::throw_system_error(failure, "look up the interface", fmt::format("{:?}", zone));
    return index;
}

}  // namespace

Address Address::ip(std::string_view host, int port) {
    if (auto address = detail::NativeAddress::parse_ip(host, port)) return *std::move(address);
    throw std::invalid_argument(
        fmt::format("mayfly: {:?} is not an IPv4 or IPv6 address; look names up with resolve()", host));
}

Address Address::local(std::string_view path) {
    if (path.empty() || path.size() > longest_path ||
        (path.front() != '\0' && path.find('\0') != std::string_view::npos)) {
        throw std::invalid_argument(
            fmt::format("mayfly: {:?} cannot name a Unix socket, which takes a path of 1 to {} bytes", path,
                        longest_path));
    }
    Address address;
    address.family_ = Family::local;
    address.path_ = path;
    return address;
}

std::string Address::host() const {
    if (family_ == Family::local) return path_;
    std::array<char, INET6_ADDRSTRLEN> text{};
    inet_ntop(family_ == Family::ipv4 ? AF_INET : AF_INET6, bytes_.data(), text.data(), text.size());
    return scope_ == 0 ? text.data() : fmt::format("{}%{}", text.data(), scope_);
}

std::string Address::to_string() const {
    if (family() == Family::ipv4) return fmt::format("{}:{}", host(), port());
    if (family() == Family::ipv6) return fmt::format("[{}]:{}", host(), port());
    return host().empty() ? "an unnamed Unix socket" : fmt::format("{:?}", host());
}

namespace detail {

template <class Form>
void NativeAddress::store(const Form& form) noexcept {
    std::memcpy(&storage_, &form, sizeof form);
    size = sizeof form;
}

template <class Form>
Form NativeAddress::load() const noexcept {
    Form form{};
    std::memcpy(&form, &storage_, sizeof form);
    return form;
}

NativeAddress::NativeAddress(const Address& address) {
    if (address.family_ == Address::Family::local) {
        sockaddr_un form{.sun_family = AF_UNIX, .sun_path = {}};
        const std::size_t length = address.path_.copy(form.sun_path, longest_path + 1);
        store(form);
        size = static_cast<socklen_t>(path_offset + length);
    } else if (address.family_ == Address::Family::ipv4) {
        sockaddr_in form{
            .sin_family = AF_INET, .sin_port = htons(address.port_), .sin_addr = {}, .sin_zero = {}};
        std::memcpy(&form.sin_addr, address.bytes_.data(), sizeof form.sin_addr);
        store(form);
    } else {
        sockaddr_in6 form{.sin6_family = AF_INET6,
                          .sin6_port = htons(address.port_),
                          .sin6_flowinfo = 0,
                          .sin6_addr = {},
                          .sin6_scope_id = address.scope_};
        std::memcpy(&form.sin6_addr, address.bytes_.data(), sizeof form.sin6_addr);
        store(form);
    }
}

Address NativeAddress::address() const {
    Address address;
    if (family() == AF_INET) {
        const auto form = load<sockaddr_in>();
        std::memcpy(address.bytes_.data(), &form.sin_addr, sizeof form.sin_addr);
        address.port_ = ntohs(form.sin_port);
    } else if (family() == AF_INET6) {
        const auto form = load<sockaddr_in6>();
        std::memcpy(address.bytes_.data(), &form.sin6_addr, sizeof form.sin6_addr);
        address.scope_ = form.sin6_scope_id;
        address.port_ = ntohs(form.sin6_port);
        address.family_ = Address::Family::ipv6;
    } else {
        const auto form = load<sockaddr_un>();
        const std::size_t used =
            family() == AF_UNIX ? std::clamp<std::size_t>(size, path_offset, sizeof form) : path_offset;
        const std::string_view path(form.sun_path, used - path_offset);
        // The size of a path, unlike that of an abstract name, counts a terminator.
        address.path_ = path.starts_with('\0') ? path : path.substr(0, path.find('\0'));
        address.family_ = Address::Family::local;
    }
    return address;
}

std::optional<Address> NativeAddress::parse_ip(std::string_view host, int port) {
    if (port < 0 || port > UINT16_MAX)
        throw std::invalid_argument(
            fmt::format("mayfly: port {} of {:?} is not from 0 to 65535", port, host));
    if (host.find('\0') != std::string_view::npos) return std::nullopt;

    Address address;
    address.port_ = static_cast<std::uint16_t>(port);
    if (inet_pton(AF_INET, std::string(host).c_str(), address.bytes_.data()) == 1) return address;

    const std::size_t percent = host.find('%');
    if (inet_pton(AF_INET6, std::string(host.substr(0, percent)).c_str(), address.bytes_.data()) != 1)
        return std::nullopt;
    address.family_ = Address::Family::ipv6;
    if (percent == std::string_view::npos) return address;
    address.scope_ = scope_of(std::string(host.substr(percent + 1)));
    return address.scope_ != 0 ? std::optional(address) : std::nullopt;
}

}  // namespace detail
}  // namespace mayfly
