#include <arpa/inet.h>

#include <memory>
#include <string>

#include <mayfly/offload.hpp>

#include "calls.hpp"
#include "patience.hpp"

namespace mayfly::hook {
namespace {

/// Whether the answer needs no file and no server.
bool is_numeric(const char* node, const char* service) noexcept {
    in6_addr address{};
    return (node == nullptr || inet_pton(AF_INET, node, &address) == 1 ||
            inet_pton(AF_INET6, node, &address) == 1) &&
           (service == nullptr ||
            std::string_view(service).find_first_not_of("0123456789") == std::string_view::npos);
}

/// Owns its arguments and its answer, since it may be abandoned.
class Lookup {
public:
    struct Answer {
        int status;
        int error;
        std::unique_ptr<addrinfo, decltype([](addrinfo* list) { freeaddrinfo(list); })> found;
    };

    Lookup(const char* node, const char* service, const addrinfo* hints) {
        if (node != nullptr) node_ = node;
        if (service != nullptr) service_ = service;
        if (hints != nullptr) hints_ = *hints;
    }

    Answer operator()() const {
        addrinfo* found = nullptr;
        Answer answer{};
        answer.status =
            libc::getaddrinfo(node_ ? node_->c_str() : nullptr, service_ ? service_->c_str() : nullptr,
                              hints_ ? &*hints_ : nullptr, &found);
        answer.error = errno;
        if (answer.status == 0) answer.found.reset(found);
        return answer;
    }

private:
    std::optional<std::string> node_;
    std::optional<std::string> service_;
    std::optional<addrinfo> hints_;
};

}  // namespace

Result connect(Target& fd, const sockaddr* address, socklen_t size) {
    const auto real = [&] { return libc::connect(fd, address, size); };
    Patience patience(fd, Readiness::writable);
    if (!patience.blocks()) return result_of(real());
    begin_call(&fd);
    const Result first = without_blocking(fd, real);
    const auto is_pending = [&](Result result) {
        return result == -EINPROGRESS || result == -EALREADY ||
               (result == -EAGAIN && address->sa_family == AF_UNIX);
    };
    if (!is_pending(first)) return first;
    while (patience.wait()) {
        // SO_ERROR would tell the outcome, but leave the socket looking as if it were still connecting.
        const Result result = without_blocking(fd, real);
        if (!is_pending(result)) return result == -EISCONN ? 0 : result;
    }
    return first;  // as the kernel does when SO_SNDTIMEO runs out
}

Result accept4(Target& fd, sockaddr* peer, socklen_t* size, int flags) {
    const auto real = [&] { return libc::accept4(fd, peer, size, flags); };
    Patience patience(fd, Readiness::readable);
    if (const auto lock = lock_flags(); !patience.blocks()) return result_of(real());
    begin_call(&fd);
    for (;;) {
        // Being readable is not enough: a rival may take the connection first.
        auto lock = lock_flags();
        const Result result = without_blocking(fd, real);
        lock.unlock();
        if (result != -EAGAIN || !patience.wait()) return result;
    }
}

Result getaddrinfo(const char* node, const char* service, const addrinfo* hints, addrinfo** found,
                   int& status) {
    Lookup lookup(node, service, hints);
    Lookup::Answer answer =
        is_numeric(node, service) || in_signal_handler() ? lookup() : offload_abandonable(std::move(lookup));
    status = answer.status;
    if (status == 0) *found = answer.found.release();
    return status == EAI_SYSTEM ? -answer.error : 0;
}

}  // namespace mayfly::hook
