#pragma once

#include <netdb.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#pragma GCC visibility push(hidden)

/// The functions that the hooks stand in front of: libc's own, or a sanitizer's wrappers around them.
namespace mayfly::hook::libc {

inline constexpr std::array names{
    "read",  "readv",  "recv",    "recvfrom",  "recvmsg", "recvmmsg",  "write",           "writev",
    "send",  "sendto", "sendmsg", "sendmmsg",  "connect", "accept",    "accept4",         "poll",
    "ppoll", "select", "pselect", "sleep",     "usleep",  "nanosleep", "clock_nanosleep", "getaddrinfo",
    "close", "dup2",   "dup3",    "setsockopt"};

extern std::array<std::atomic<void*>, names.size()> addresses;

/// Looks a function up, and remembers it.
[[gnu::cold]] void* find(std::size_t index) noexcept;

/// What the program's calls of `name` reach.
[[nodiscard]] void* as_linked(const char* name) noexcept;
/// The first hooked function whose calls go straight to libc, or null.
[[nodiscard]] const char* first_bypassed() noexcept;

template <class Signature>
class Function;

template <class Value, class... Arguments>
class Function<Value(Arguments...)> {
public:
    consteval explicit Function(std::string_view name)
        : index_(static_cast<std::size_t>(std::ranges::find(names, name) - names.begin())) {
        static_cast<void>(names.at(index_));
    }

    [[gnu::always_inline]] Value operator()(Arguments... arguments) const {
        void* address = addresses[index_].load(std::memory_order_relaxed);
        if (address == nullptr) [[unlikely]] {
            address = find(index_);
        }
        return reinterpret_cast<Value (*)(Arguments...)>(address)(arguments...);
    }

private:
    std::size_t index_;
};

inline constexpr Function<ssize_t(int, void*, size_t)> read{"read"};
inline constexpr Function<ssize_t(int, const iovec*, int)> readv{"readv"};
inline constexpr Function<ssize_t(int, void*, size_t, int)> recv{"recv"};
inline constexpr Function<ssize_t(int, void*, size_t, int, sockaddr*, socklen_t*)> recvfrom{"recvfrom"};
inline constexpr Function<ssize_t(int, msghdr*, int)> recvmsg{"recvmsg"};
inline constexpr Function<int(int, mmsghdr*, unsigned, int, timespec*)> recvmmsg{"recvmmsg"};
inline constexpr Function<ssize_t(int, const void*, size_t)> write{"write"};
inline constexpr Function<ssize_t(int, const iovec*, int)> writev{"writev"};
inline constexpr Function<ssize_t(int, const void*, size_t, int)> send{"send"};
inline constexpr Function<ssize_t(int, const void*, size_t, int, const sockaddr*, socklen_t)> sendto{
    "sendto"};
inline constexpr Function<ssize_t(int, const msghdr*, int)> sendmsg{"sendmsg"};
inline constexpr Function<int(int, mmsghdr*, unsigned, int)> sendmmsg{"sendmmsg"};
inline constexpr Function<int(int, const sockaddr*, socklen_t)> connect{"connect"};
inline constexpr Function<int(int, sockaddr*, socklen_t*)> accept{"accept"};
inline constexpr Function<int(int, sockaddr*, socklen_t*, int)> accept4{"accept4"};
inline constexpr Function<int(pollfd*, nfds_t, int)> poll{"poll"};
inline constexpr Function<int(pollfd*, nfds_t, const timespec*, const sigset_t*)> ppoll{"ppoll"};
inline constexpr Function<int(int, fd_set*, fd_set*, fd_set*, timeval*)> select{"select"};
inline constexpr Function<int(int, fd_set*, fd_set*, fd_set*, const timespec*, const sigset_t*)> pselect{
    "pselect"};
inline constexpr Function<unsigned(unsigned)> sleep{"sleep"};
inline constexpr Function<int(useconds_t)> usleep{"usleep"};
inline constexpr Function<int(const timespec*, timespec*)> nanosleep{"nanosleep"};
inline constexpr Function<int(clockid_t, int, const timespec*, timespec*)> clock_nanosleep{"clock_nanosleep"};
inline constexpr Function<int(const char*, const char*, const addrinfo*, addrinfo**)> getaddrinfo{
    "getaddrinfo"};
inline constexpr Function<int(int)> close{"close"};
inline constexpr Function<int(int, int)> dup2{"dup2"};
inline constexpr Function<int(int, int, int)> dup3{"dup3"};
inline constexpr Function<int(int, int, int, const void*, socklen_t)> setsockopt{"setsockopt"};

}  // namespace mayfly::hook::libc

#pragma GCC visibility pop
