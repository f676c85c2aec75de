#pragma once

#include "call.hpp"

#pragma GCC visibility push(hidden)

/// The cooperative forms of libc's functions. Each runs inside `serve`, so it may throw what a wait throws.
namespace mayfly::hook {

// sockets.cpp
Result recvfrom(int fd, void* buffer, size_t size, int flags, sockaddr* from, socklen_t* from_size);
Result recvmsg(int fd, msghdr* message, int flags);
Result recvmmsg(int fd, mmsghdr* messages, unsigned count, int flags, timespec* timeout);
Result sendto(int fd, const void* data, size_t size, int flags, const sockaddr* to, socklen_t to_size);
Result sendmsg(int fd, const msghdr* message, int flags);
Result sendmmsg(int fd, mmsghdr* messages, unsigned count, int flags);

// descriptors.cpp
Result read(int fd, void* buffer, size_t size);
Result readv(int fd, const iovec* pieces, int count);
Result write(int fd, const void* data, size_t size);
Result writev(int fd, const iovec* pieces, int count);

// connections.cpp
Result connect(int fd, const sockaddr* address, socklen_t size);
Result accept4(int fd, sockaddr* peer, socklen_t* size, int flags);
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
