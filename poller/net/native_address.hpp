#pragma once

#include <sys/socket.h>

#include <optional>
#include <string_view>

#include <mayfly/address.hpp>

namespace mayfly::detail {

/// An `Address` as system calls take and give it.
class NativeAddress {
public:
    /// Room for a call to fill.
    NativeAddress() = default;
    explicit NativeAddress(const Address& address);

    /// Nothing unless `host` is numeric. Throws `std::invalid_argument` for a bad port.
    static std::optional<Address> parse_ip(std::string_view host, int port);

    /// Any family but the three that `Address` knows gives an unnamed Unix address.
    [[nodiscard]] Address address() const;
    [[nodiscard]] int family() const noexcept { return storage_.ss_family; }
    [[nodiscard]] sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&storage_); }

    socklen_t size = sizeof(sockaddr_storage);

private:
    template <class Form>
    void store(const Form& form) noexcept;
    template <class Form>
    [[nodiscard]] Form load() const noexcept;

    sockaddr_storage storage_{};
};

}  // namespace mayfly::detail
