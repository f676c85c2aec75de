// Reads and writes. A descriptor is taken for a socket until the kernel says otherwise, so nothing is
// remembered.

#include <sys/stat.h>

#include <climits>

#include "calls.hpp"
#include "transfer.hpp"

// NOLINTNEXTLINE(*-reserved-identifier, *-identifier-naming): every sanitizer defines it
extern "C" [[gnu::weak]] void __sanitizer_set_report_path(const char* path);

namespace mayfly::hook {
namespace {

/// For what is no socket. `real` is the call as it was made.
template <std::invocable Real>
Result transfer_other(Target& fd, Readiness direction, Pieces pieces, Real real) {
    struct stat status{};
    // A file is never "not ready", and RWF_NOWAIT would only cut its reads short.
    if (fstat(fd, &status) != 0 || S_ISREG(status.st_mode) || S_ISBLK(status.st_mode))
        return result_of(real());

    const bool reads = direction == Readiness::readable;
    // Devices may cut a call short under RWF_NOWAIT too, and sanitizers do not check the calls that take it.
    bool takes_nowait = !S_ISCHR(status.st_mode) && __sanitizer_set_report_path == nullptr;
    const auto attempt = [&](Pieces next, bool /*first*/) {
        const auto count = static_cast<int>(next.size());
        if (takes_nowait) {
            const Result result =
                result_of((reads ? preadv2 : pwritev2)(fd, next.data(), count, -1, RWF_NOWAIT));
            if (result != -EOPNOTSUPP) return result;
            takes_nowait = false;
        }
        const auto lock = lock_flags();
        return without_blocking(fd,
                                [&] { return (reads ? libc::readv : libc::writev)(fd, next.data(), count); });
    };
    const TerminalMode mode = reads && S_ISCHR(status.st_mode) ? TerminalMode::of(fd) : TerminalMode();
    std::size_t room = 0;
    for (const iovec& piece : pieces) room += piece.iov_len;
    Patience patience(fd, direction, mode, room);
    const Result result =
        transfer(patience, pieces, attempt, [&](std::size_t done) { return !reads || done < mode.least; });
    // A blocking call gives up only when a terminal's VTIME runs out, which is no error.
    return result == -EAGAIN && patience.blocks() ? 0 : result;
}

/// The message for a vectored call; nothing if the real one returns at once, where `recvmsg` or `sendmsg`
/// would differ.
std::optional<msghdr> as_message(const iovec* pieces, int count) noexcept {
    if (pieces == nullptr || count <= 0 || count > IOV_MAX) return std::nullopt;
    msghdr message{};
    message.msg_iov = const_cast<iovec*>(pieces);
    message.msg_iovlen = static_cast<std::size_t>(count);
    if (!Remainder({pieces, message.msg_iovlen}).advance(0)) return std::nullopt;
    return message;
}

}  // namespace

Result read(Target& fd, void* buffer, size_t size) {
    const auto real = [&] { return libc::read(fd, buffer, size); };
    if (size == 0) return result_of(real());
    const Result result = hook::recvfrom(fd, buffer, size, 0, nullptr, nullptr);
    const iovec whole{.iov_base = buffer, .iov_len = size};
    return result != -ENOTSOCK ? result : transfer_other(fd, Readiness::readable, {&whole, 1}, real);
}

Result write(Target& fd, const void* data, size_t size) {
    const auto real = [&] { return libc::write(fd, data, size); };
    const Result result = hook::sendto(fd, data, size, 0, nullptr, 0);
    if (result != -ENOTSOCK) return result;
    const iovec whole{.iov_base = const_cast<void*>(data), .iov_len = size};
    return size == 0 ? result_of(real()) : transfer_other(fd, Readiness::writable, {&whole, 1}, real);
}

Result readv(Target& fd, const iovec* pieces, int count) {
    const auto real = [&] { return libc::readv(fd, pieces, count); };
    auto message = as_message(pieces, count);
    if (!message) return result_of(real());
    const Result result = hook::recvmsg(fd, &*message, 0);
    return result != -ENOTSOCK ? result
                               : transfer_other(fd, Readiness::readable, {pieces, message->msg_iovlen}, real);
}

Result writev(Target& fd, const iovec* pieces, int count) {
    const auto real = [&] { return libc::writev(fd, pieces, count); };
    const auto message = as_message(pieces, count);
    if (!message) return result_of(real());
    const Result result = hook::sendmsg(fd, &*message, 0);
    return result != -ENOTSOCK ? result
                               : transfer_other(fd, Readiness::writable, {pieces, message->msg_iovlen}, real);
}

}  // namespace mayfly::hook
