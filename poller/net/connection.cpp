// Accepting, connecting, reading and writing: the same for TCP and Unix sockets.

#include <fmt/format.h>

#include "native_address.hpp"
#include "report.hpp"
#include "sockets.hpp"

namespace mayfly {
namespace detail {
namespace {

/// Errors of `accept` that belong to one client, who has gone.
bool is_clients_fault(int error) {
    switch (error) {
        case ECONNABORTED:
        case EHOSTDOWN:
        case EHOSTUNREACH:
        case ENETDOWN:
        case ENETUNREACH:
        case ENONET:
        case ENOPROTOOPT:
        case EOPNOTSUPP:
        case EPROTO: return true;
        default: return false;
    }
}

bool is_shortage(int error) {
    return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM;
}

msghdr message_of(std::span<iovec> pieces) {
    msghdr message{};
    message.msg_iov = pieces.data();
    message.msg_iovlen = pieces.size();
    return message;
}

}  // namespace

std::size_t Connection::read(std::span<char> buffer) {
    // TCP stops short only when it has no more. A Unix socket also stops where descriptors or another
    // sender's credentials come with the bytes, and then tells `recvmsg` that it had no room for those. That
    // call is slower than `recv`, so a reader whose buffers come back full is spared it.
    bool may_have_more = false;
    const std::size_t count = perform(Readiness::readable, "read from", "socket read", [&](int fd) {
        may_have_more = local_;
        if (!local_ || !stopped_short_) return recv(fd, buffer.data(), buffer.size(), MSG_DONTWAIT);
        iovec piece{buffer.data(), buffer.size()};
        msghdr message = message_of({&piece, 1});
        const ssize_t result = recvmsg(fd, &message, MSG_DONTWAIT);
        may_have_more = (message.msg_flags & MSG_CTRUNC) != 0;
        return result;
    });
    stopped_short_ = count < buffer.size();
    if (stopped_short_ && count != 0 && !may_have_more) set_drained(true);
    return count;
}

std::size_t Connection::write(std::span<iovec> pieces) {
    constexpr int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    return perform(Readiness::writable, "write to", "socket write", [&](int fd) {
        if (pieces.size() == 1) return send(fd, pieces.front().iov_base, pieces.front().iov_len, flags);
        const msghdr message = message_of(pieces);
        return sendmsg(fd, &message, flags);
    });
}

int Connection::try_connect() const {
    NativeAddress native(address);
    if (TEMP_FAILURE_RETRY(connect(fd(), native.get(), native.size)) == 0 || errno == EISCONN) return 0;
    return errno == EALREADY ? EINPROGRESS : errno;
}

std::shared_ptr<Connection> Endpoint::accept(const char* what) {
    for (Backoff backoff;;) {
        NativeAddress peer;
        Descriptor client;
        int shortage = 0;
        perform(Readiness::readable, "accept on", what, [&, first = true](int fd) mutable {
            // `accept` makes a socket before it looks for a client, so asking is much the cheaper way to
            // fail.
            if (std::exchange(first, false) && !is_ready(fd, Readiness::readable)) {
                errno = EAGAIN;
                return -1;
            }
            client = Descriptor(accept4(fd, peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
            if (client) return 0;
            if (is_clients_fault(errno)) errno = EINTR;
            if (!is_shortage(errno)) return -1;
            shortage = errno;
            return 0;
        });
        // A Unix client has no name, so it goes by the listener's.
        if (client)
            return std::make_shared<Connection>(std::move(client),
                                                peer.family() == AF_UNIX ? address : peer.address());

        // The kernel reports a shortage before it looks for a client.
        if (!is_ready(fd(), Readiness::readable)) {
            park(Readiness::readable, what);
            continue;
        }
        if (!std::exchange(warned_, true)) {
            warn(fmt::format("mayfly: cannot accept on {}: {}; clients stay queued until that passes", name(),
                             std::generic_category().message(shortage)));
        }
        park(Readiness::hangup, what, backoff.next());
    }
}

}  // namespace detail

void SocketStream::shutdown_write() {
    const auto watch = share();
    if (shutdown(watch->fd(), SHUT_WR) != 0) watch->fail(errno, "finish writing to");
}

}  // namespace mayfly
