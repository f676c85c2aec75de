#pragma once

#include "call.hpp"

#pragma GCC visibility push(hidden)

/// The cooperative forms of libc's functions. Each runs inside `serve`, so it may throw what a wait throws.
namespace mayfly::hook {

// sockets.cpp
/// Until a program has set `SO_RCVLOWAT` on some socket, a short receive need not ask for it.
void note_low_water_mark() noexcept;
Result recvfrom(Target& fd, void* buffer, size_t size, int flags, sockaddr* from, socklen_t* from_size);
Result recvmsg(Target& fd, msghdr* message, int flags);
Result recvmmsg(Target& fd, mmsghdr* messages, unsigned count, int flags, timespec* timeout);
Result sendto(Target& fd, const void* data, size_t size, int flags, const sockaddr* to, socklen_t to_size);
Result sendmsg(Target& fd, const msghdr* message, int flags);
Result sendmmsg(Target& fd, mmsghdr* messages, unsigned count, int flags);

// descriptors.cpp
Result read(Target& fd, void* buffer, size_t size);
Result readv(Target& fd, const iovec* pieces, int count);
Result write(Target& fd, const void* data, size_t size);
Result writev(Target& fd, const iovec* pieces, int count);

// connections.cpp
Result connect(Target& fd, const sockaddr* address, socklen_t size);
Result accept4(Target& fd, sockaddr* peer, socklen_t* size, int flags);
/// The status of the lookup goes to `status`.
Result getaddrinfo(const char* node, const char* service, const addrinfo* hints, addrinfo** found,
                   int& status);

// waits.cpp
Result poll(pollfd* queries, nfds_t count, int milliseconds);
Result ppoll(pollfd* queries, nfds_t count, const timespec* timeout, const sigset_t* mask);
Result select(int count, fd_set* readable, fd_set* writable, fd_set* urgent, timeval* timeout);
Result pselect(int count, fd_set* readable, fd_set* writable, fd_set* urgent, const timespec* timeout,
               const sigset_t* mask);
Result clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left);

}  // namespace mayfly::hook

#pragma GCC visibility pop
