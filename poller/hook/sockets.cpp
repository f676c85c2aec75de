// Sends and receives. Each is tried with MSG_DONTWAIT, so one that is ready costs no more than the real call.

#include <climits>

#include "calls.hpp"
#include "transfer.hpp"

namespace mayfly::hook {
namespace {

constexpr int receives_at_once = MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE;

constinit std::atomic<bool> has_low_water_marks{false};

/// Whether a blocking receive that has `done` bytes, and room for more, would wait for them.
bool is_short(int fd, int flags, std::size_t done) noexcept {
    const bool too_few = (flags & MSG_WAITALL) != 0 || (has_low_water_marks.load(std::memory_order_relaxed) &&
                                                        std::cmp_less(done, socket_option(fd, SO_RCVLOWAT)));
    return too_few && socket_option(fd, SO_TYPE) == SOCK_STREAM;
}

/// Holds a peek back, as TCP does, until enough is there or no more can come.
bool peek_is_short(int fd, Pieces pieces, int flags, Result result) {
    const auto done = static_cast<std::size_t>(result);
    return result > 0 && Remainder(pieces).advance(done) && is_short(fd, flags, done) &&
           socket_option(fd, SO_DOMAIN) != AF_UNIX && !is_ready(fd, Readiness::hangup);
}

/// `must_stop` says whether the last attempt brought something that ends a receive.
template <std::invocable<Pieces, int> Attempt, std::predicate MustStop>
Result receive(Target& fd, Pieces pieces, int flags, Attempt attempt, MustStop must_stop) {
    begin_call(&fd);
    Patience patience(fd, Readiness::readable);
    const auto once = [&](Pieces next, bool /*first*/) {
        return result_of(attempt(next, flags | MSG_DONTWAIT));
    };
    if ((flags & MSG_PEEK) == 0) {
        return transfer(patience, pieces, once,
                        [&](std::size_t done) { return is_short(fd, flags, done) && !must_stop(); });
    }
    for (;;) {
        const Result result = once(pieces, true);
        if ((result != -EAGAIN && !peek_is_short(fd, pieces, flags, result)) || !patience.wait())
            return result;
    }
}

template <std::invocable<Pieces, int, bool> Attempt>
Result transmit(Target& fd, Pieces pieces, int flags, Attempt attempt) {
    begin_call(&fd);
    const auto once = [&](Pieces next, bool first) {
        // The real call raises SIGPIPE only if it has sent nothing.
        const Result result =
            result_of(attempt(next, flags | MSG_DONTWAIT | (first ? 0 : MSG_NOSIGNAL), first));
        // A fast open connects as it sends, and a blocking one waits for that.
        flags &= ~MSG_FASTOPEN;
        return result == -EINPROGRESS && is_blocking(fd) ? -EAGAIN : result;
    };
    Patience patience(fd, Readiness::writable);
    return transfer(patience, pieces, once, [](std::size_t /*done*/) { return true; });
}

msghdr with_pieces(msghdr message, Pieces pieces) noexcept {
    message.msg_iov = const_cast<iovec*>(pieces.data());
    message.msg_iovlen = pieces.size();
    return message;
}

bool carries_descriptors(msghdr& message) noexcept {
    for (cmsghdr* each = CMSG_FIRSTHDR(&message); each != nullptr; each = CMSG_NXTHDR(&message, each)) {
        if (each->cmsg_level == SOL_SOCKET && each->cmsg_type == SCM_RIGHTS) return true;
    }
    return (message.msg_flags & MSG_CTRUNC) != 0;
}

/// Serves messages until one fails or `go_on` says no. An error counts only if it is the first message's.
template <std::invocable<msghdr&> Serve, std::predicate<const mmsghdr&> GoOn>
Result each_message(std::span<mmsghdr> messages, Serve serve_one, GoOn go_on) {
    Result done = 0;
    for (mmsghdr& message : messages) {
        const Result result = contain([&] { return serve_one(message.msg_hdr); });
        if (result < 0) return done != 0 ? done : result;
        message.msg_len = static_cast<unsigned>(result);
        ++done;
        if (!go_on(message)) break;
    }
    return done;
}

}  // namespace

void note_low_water_mark() noexcept { has_low_water_marks = true; }

Result recvfrom(Target& fd, void* buffer, size_t size, int flags, sockaddr* from, socklen_t* from_size) {
    if ((flags & receives_at_once) != 0)
        return result_of(libc::recvfrom(fd, buffer, size, flags, from, from_size));
    const iovec whole{.iov_base = buffer, .iov_len = size};
    const bool names_sender = from != nullptr && from_size != nullptr;
    const socklen_t room = names_sender ? *from_size : 0;
    const auto attempt = [&](Pieces next, int all_flags) {
        const socklen_t reported = names_sender ? std::exchange(*from_size, room) : 0;
        const ssize_t result =
            libc::recvfrom(fd, next[0].iov_base, next[0].iov_len, all_flags, from, from_size);
        if (result < 0 && names_sender) *from_size = reported;
        return result;
    };
    return receive(fd, {&whole, 1}, flags, attempt, [] { return false; });
}

Result recvmsg(Target& fd, msghdr* message, int flags) {
    if (message == nullptr || (flags & receives_at_once) != 0)
        return result_of(libc::recvmsg(fd, message, flags));
    const msghdr asked = *message;
    const Pieces pieces(asked.msg_iov, asked.msg_iovlen);
    bool received = false;
    const auto attempt = [&](Pieces next, int all_flags) {
        msghdr step = with_pieces(asked, next);
        const ssize_t result = libc::recvmsg(fd, &step, all_flags);
        if (result > 0 || (result == 0 && !received)) *message = with_pieces(step, pieces);
        received = received || result > 0;
        return result;
    };
    return receive(fd, pieces, flags, attempt, [&] { return received && carries_descriptors(*message); });
}

Result recvmmsg(Target& fd, mmsghdr* messages, unsigned count, int flags, timespec* timeout) {
    if (messages == nullptr || count == 0 || (flags & receives_at_once) != 0 ||
        (timeout != nullptr && !is_valid(*timeout))) {
        return result_of(libc::recvmmsg(fd, messages, count, flags, timeout));
    }
    const Deadline deadline = timeout != nullptr ? Deadline::after(to_duration(*timeout)) : Deadline::never();
    const auto go_on = [&](const mmsghdr& /*message*/) {
        if ((flags & MSG_WAITFORONE) != 0) flags |= MSG_DONTWAIT;
        if (timeout == nullptr) return true;
        // Like the kernel, this looks at the timeout only when a message has come.
        *timeout = time_left(deadline);
        return to_duration(*timeout).count() != 0;
    };
    return each_message(
        {messages, count}, [&](msghdr& each) { return hook::recvmsg(fd, &each, flags & ~MSG_WAITFORONE); },
        go_on);
}

Result sendto(Target& fd, const void* data, size_t size, int flags, const sockaddr* to, socklen_t to_size) {
    if ((flags & MSG_DONTWAIT) != 0) return result_of(libc::sendto(fd, data, size, flags, to, to_size));
    const iovec whole{.iov_base = const_cast<void*>(data), .iov_len = size};
    return transmit(fd, {&whole, 1}, flags, [&](Pieces next, int all_flags, bool /*first*/) {
        return libc::sendto(fd, next[0].iov_base, next[0].iov_len, all_flags, to, to_size);
    });
}

Result sendmsg(Target& fd, const msghdr* message, int flags) {
    if (message == nullptr || (flags & MSG_DONTWAIT) != 0)
        return result_of(libc::sendmsg(fd, message, flags));
    return transmit(fd, {message->msg_iov, message->msg_iovlen}, flags,
                    [&](Pieces next, int all_flags, bool first) {
                        msghdr step = with_pieces(*message, next);
                        if (!first) step.msg_controllen = 0;  // descriptors travel once
                        return libc::sendmsg(fd, &step, all_flags);
                    });
}

Result sendmmsg(Target& fd, mmsghdr* messages, unsigned count, int flags) {
    if (messages == nullptr || count == 0 || (flags & MSG_DONTWAIT) != 0) {
        return result_of(libc::sendmmsg(fd, messages, count, flags));
    }
    const auto sent_whole = [](const mmsghdr& each) {
        return !Remainder({each.msg_hdr.msg_iov, each.msg_hdr.msg_iovlen}).advance(each.msg_len);
    };
    return each_message(
        {messages, std::min<unsigned>(count, IOV_MAX)},
        [&](msghdr& each) { return hook::sendmsg(fd, &each, flags); }, sent_whole);
}

}  // namespace mayfly::hook
