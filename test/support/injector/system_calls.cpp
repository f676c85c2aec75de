// Stand-ins for the calls that the library makes and that can fail when their arguments are right.

#undef _FORTIFY_SOURCE

#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>

#include "injector.hpp"

using namespace support;

namespace {

constinit std::atomic<std::ptrdiff_t> mapped{0};

std::size_t shortened(std::size_t size) {
    return longest_write() != 0 ? std::min(size, longest_write()) : size;
}

iovec shortened(const iovec* pieces) { return {pieces->iov_base, shortened(pieces->iov_len)}; }

}  // namespace

std::ptrdiff_t support::live_mapped_bytes() noexcept { return mapped; }

// NOLINTBEGIN(*-inconsistent-declaration-parameter-name, *-reserved-identifier, *-identifier-naming): libc's
extern "C" {

// Memory and threads

void* mmap(void* place, size_t size, int access, int flags, int fd, off_t offset) noexcept {
    void* memory = fails({ENOMEM}) ? MAP_FAILED : original<mmap>()(place, size, access, flags, fd, offset);
    if (memory != MAP_FAILED && (flags & MAP_FIXED) == 0) mapped += static_cast<std::ptrdiff_t>(size);
    return memory;
}
int munmap(void* place, size_t size) noexcept {
    // Counted even if it fails: there is no other way to give addresses back.
    mapped -= static_cast<std::ptrdiff_t>(size);
    return fails({ENOMEM}) ? -1 : original<munmap>()(place, size);
}
int madvise(void* place, size_t size, int advice) noexcept {
    return fails({EAGAIN, EINVAL}) ? -1 : original<madvise>()(place, size, advice);
}
int mprotect(void* place, size_t size, int access) noexcept {
    return fails({ENOMEM}) ? -1 : original<mprotect>()(place, size, access);
}
int mincore(void* place, size_t size, unsigned char* pages) noexcept {
    return fails({EAGAIN}) ? -1 : original<mincore>()(place, size, pages);
}
int pthread_create(pthread_t* thread, const pthread_attr_t* options, void* (*run)(void*),
                   void* data) noexcept {
    return fails({EAGAIN}) ? errno : original<pthread_create>()(thread, options, run, data);
}
/// What `pthread_atfork` calls.
int __register_atfork(void (*prepare)(), void (*parent)(), void (*child)(), void* module) {
    return fails({ENOMEM}) ? errno : original<__register_atfork>()(prepare, parent, child, module);
}
int sem_wait(sem_t* semaphore) { return fails({EINTR}) ? -1 : original<sem_wait>()(semaphore); }
int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* until) {
    return fails({EINTR}) ? -1 : original<sem_clockwait>()(semaphore, clock, until);
}

// The loop

int epoll_create1(int flags) noexcept {
    return fails({EMFILE, ENOMEM}) ? -1 : original<epoll_create1>()(flags);
}
int timerfd_create(int clock, int flags) noexcept {
    return fails({EMFILE, ENOMEM}) ? -1 : original<timerfd_create>()(clock, flags);
}
int eventfd(unsigned count, int flags) noexcept {
    return fails({EMFILE, ENOMEM}) ? -1 : original<eventfd>()(count, flags);
}
int epoll_ctl(int epoll, int operation, int fd, epoll_event* event) noexcept {
    const bool refused = operation == EPOLL_CTL_ADD ? fails({ENOSPC, ENOMEM}) : fails({ENOMEM});
    return refused ? -1 : original<epoll_ctl>()(epoll, operation, fd, event);
}
int epoll_wait(int fd, epoll_event* events, int count, int timeout) {
    return fails({EINTR}) ? -1 : original<epoll_wait>()(fd, events, count, timeout);
}
int poll(pollfd* queries, nfds_t count, int timeout) {
    return fails({ENOMEM, EINTR}) ? -1 : original<poll>()(queries, count, timeout);
}

// Sockets

int socket(int family, int type, int protocol) noexcept {
    return fails({EMFILE, ENOBUFS}) ? -1 : original<socket>()(family, type, protocol);
}
int socketpair(int family, int type, int protocol, int ends[2]) noexcept {  // NOLINT(*-c-arrays)
    return fails({EMFILE}) ? -1 : original<socketpair>()(family, type, protocol, ends);
}
int bind(int fd, const sockaddr* address, socklen_t size) noexcept {
    return fails({EADDRINUSE, EADDRNOTAVAIL}) ? -1 : original<bind>()(fd, address, size);
}
int listen(int fd, int backlog) noexcept {
    return fails({EADDRINUSE}) ? -1 : original<listen>()(fd, backlog);
}
int accept4(int fd, sockaddr* peer, socklen_t* size, int flags) {
    return fails({EMFILE, ECONNABORTED, EPERM, EINTR}) ? -1 : original<accept4>()(fd, peer, size, flags);
}
int connect(int fd, const sockaddr* peer, socklen_t size) {
    return fails({ECONNREFUSED, EINTR}) ? -1 : original<connect>()(fd, peer, size);
}
int shutdown(int fd, int how) noexcept { return fails({ENOTCONN}) ? -1 : original<shutdown>()(fd, how); }
int getsockname(int fd, sockaddr* address, socklen_t* size) noexcept {
    return fails({ENOBUFS}) ? -1 : original<getsockname>()(fd, address, size);
}
int getpeername(int fd, sockaddr* address, socklen_t* size) noexcept {
    return fails({ENOBUFS, ENOTCONN}) ? -1 : original<getpeername>()(fd, address, size);
}
int getsockopt(int fd, int level, int name, void* value, socklen_t* size) noexcept {
    return fails({ENOPROTOOPT}) ? -1 : original<getsockopt>()(fd, level, name, value, size);
}
int setsockopt(int fd, int level, int name, const void* value, socklen_t size) noexcept {
    return fails({ENOPROTOOPT}) ? -1 : original<setsockopt>()(fd, level, name, value, size);
}
unsigned if_nametoindex(const char* name) noexcept {
    return fails({EMFILE}) ? 0 : original<if_nametoindex>()(name);
}
ssize_t recv(int fd, void* buffer, size_t size, int flags) {
    return fails({ENOMEM, EINTR}) ? -1 : original<recv>()(fd, buffer, size, flags);
}
ssize_t recvfrom(int fd, void* buffer, size_t size, int flags, sockaddr* peer, socklen_t* length) {
    return fails({ECONNREFUSED, EINTR}) ? -1 : original<recvfrom>()(fd, buffer, size, flags, peer, length);
}
ssize_t recvmsg(int fd, msghdr* message, int flags) {
    return fails({ENOMEM, EINTR}) ? -1 : original<recvmsg>()(fd, message, flags);
}
ssize_t send(int fd, const void* data, size_t size, int flags) {
    return fails({ENOBUFS, EINTR}) ? -1 : original<send>()(fd, data, shortened(size), flags);
}
ssize_t sendto(int fd, const void* data, size_t size, int flags, const sockaddr* peer, socklen_t length) {
    return fails({ENOBUFS, EINTR}) ? -1 : original<sendto>()(fd, data, size, flags, peer, length);
}
ssize_t sendmsg(int fd, const msghdr* message, int flags) {
    iovec first = shortened(message->msg_iov);
    msghdr part = *message;
    part.msg_iov = &first;
    part.msg_iovlen = 1;
    return fails({ENOBUFS, EINTR}) ? -1
                                   : original<sendmsg>()(fd, longest_write() != 0 ? &part : message, flags);
}

// Files and pipes

int open(const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return fails({EMFILE, ENOMEM}) ? -1 : original<open>()(path, flags, mode);
}
int close(int fd) {
    // Linux releases the number first.
    const int result = original<close>()(fd);
    return fails({EIO, EINTR}) ? -1 : result;
}
int fcntl(int fd, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void* argument = va_arg(rest, void*);
    va_end(rest);
    return command == F_DUPFD_CLOEXEC && fails({EMFILE}) ? -1 : original<fcntl>()(fd, command, argument);
}
int pipe2(int ends[2], int flags) noexcept {  // NOLINT(*-c-arrays)
    return fails({EMFILE}) ? -1 : original<pipe2>()(ends, flags);
}
int fstat(int fd, struct stat* status) noexcept {
    return fails({ENOMEM}) ? -1 : original<fstat>()(fd, status);
}
int fsync(int fd) { return fails({EIO}) ? -1 : original<fsync>()(fd); }
ssize_t read(int fd, void* buffer, size_t size) {
    return fails({EIO}) ? -1 : original<read>()(fd, buffer, size);
}
ssize_t write(int fd, const void* data, size_t size) {
    return fails({ENOSPC}) ? -1 : original<write>()(fd, data, size);
}
ssize_t pread(int fd, void* buffer, size_t size, off_t offset) {
    return fails({EIO}) ? -1 : original<pread>()(fd, buffer, size, offset);
}
ssize_t pwrite(int fd, const void* data, size_t size, off_t offset) {
    return fails({ENOSPC}) ? -1 : original<pwrite>()(fd, data, size, offset);
}
ssize_t preadv2(int fd, const iovec* pieces, int count, off_t offset, int flags) {
    const bool refused = flags != 0 ? fails({EIO, EINTR, EOPNOTSUPP}) : fails({EIO, EINTR});
    return refused ? -1 : original<preadv2>()(fd, pieces, count, offset, flags);
}
ssize_t pwritev2(int fd, const iovec* pieces, int count, off_t offset, int flags) {
    if (flags != 0 ? fails({EIO, EINTR, EOPNOTSUPP}) : fails({EIO, EINTR})) return -1;
    const iovec first = shortened(pieces);
    return longest_write() != 0 ? original<pwritev2>()(fd, &first, 1, offset, flags)
                                : original<pwritev2>()(fd, pieces, count, offset, flags);
}
FILE* fopen(const char* path, const char* mode) {
    return fails({EMFILE}) ? nullptr : original<fopen>()(path, mode);
}
size_t fwrite(const void* data, size_t size, size_t count, FILE* file) {
    return file != stderr && fails({ENOSPC}) ? 0 : original<fwrite>()(data, size, count, file);
}
int fclose(FILE* file) {
    const int result = original<fclose>()(file);
    return fails({ENOSPC}) ? EOF : result;
}

// Processes

int posix_spawnp(pid_t* pid, const char* program, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* options, char* const arguments[],  // NOLINT(*-c-arrays)
                 char* const environment[]) {                                // NOLINT(*-c-arrays)
    return fails({EAGAIN}) ? errno
                           : original<posix_spawnp>()(pid, program, actions, options, arguments, environment);
}
int posix_spawn_file_actions_adddup2(posix_spawn_file_actions_t* actions, int fd, int copy) noexcept {
    return fails({ENOMEM}) ? errno : original<posix_spawn_file_actions_adddup2>()(actions, fd, copy);
}
long syscall(long number, ...) noexcept {
    va_list rest;
    va_start(rest, number);
    std::array<long, 6> all{};
    for (long& each : all) each = va_arg(rest, long);
    va_end(rest);
    if (number == SYS_pidfd_open && fails({EMFILE, ENOMEM}, "pidfd_open")) return -1;
    return original<syscall>()(number, all[0], all[1], all[2], all[3], all[4], all[5]);
}
pid_t waitpid(pid_t pid, int* status, int options) {
    return (options & WNOHANG) == 0 && fails({EINTR}) ? -1 : original<waitpid>()(pid, status, options);
}
}
// NOLINTEND(*-inconsistent-declaration-parameter-name, *-reserved-identifier, *-identifier-naming)
