#include <mayfly/address.hpp>

#include <netdb.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <stdexcept>

#include <fmt/format.h>

#include <mayfly/offload.hpp>

#include "native_address.hpp"

namespace mayfly {
namespace {

class LookupCategory final : public std::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "getaddrinfo"; }
    [[nodiscard]] std::string message(int code) const override { return gai_strerror(code); }
};

std::vector<Address> look_up(const std::string& host, int port) {
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;  // else each address comes once for every kind of socket
    hints.ai_flags = AI_NUMERICSERV;
    addrinfo* first = nullptr;
    if (const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &first); code != 0) {
        const std::error_code error = code == EAI_SYSTEM ? std::error_code(errno, std::generic_category())
                                                         : std::error_code(code, lookup_category());
        throw std::system_error(error, fmt::format("mayfly: cannot look up {:?}", host));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> list(first, freeaddrinfo);

    std::vector<Address> addresses;
    for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
        detail::NativeAddress native;
        std::memcpy(native.get(), each->ai_addr, each->ai_addrlen);
        if (Address address = native.address(); std::ranges::find(addresses, address) == addresses.end())
            addresses.push_back(std::move(address));
    }
    return addresses;
}

}  // namespace

const std::error_category& lookup_category() noexcept {
    // Never destroyed: an abandoned lookup may end while the process exits.
    alignas(LookupCategory) static std::array<std::byte, sizeof(LookupCategory)> room;
    static const auto* const category = new (room.data()) LookupCategory;
    return *category;
}

std::vector<Address> resolve(std::string_view host, int port) {
    if (auto address = detail::NativeAddress::parse_ip(host, port)) return {*std::move(address)};
    // A colon or a bracket belongs to "host:port" or a URL, which no name server will know.
    if (host.empty() || host.size() >= NI_MAXHOST ||
        host.find_first_of(std::string_view(":[/ \0", 5)) != std::string_view::npos) {
        throw std::invalid_argument(
            fmt::format("mayfly: {:?} is neither a host name nor an IP address", host.substr(0, NI_MAXHOST)));
    }
    return offload_abandonable([name = std::string(host), port] { return look_up(name, port); });
}

}  // namespace mayfly
