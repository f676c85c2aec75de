// Counts a server's system calls through the linker's --wrap. A tracer would slow the server down, so that
// each epoll_wait served more requests and the count came out too low. meson.build lists the same names.

#include "network/load.hpp"

// Arguments travel in registers, so six words forward any of these calls.
// NOLINTBEGIN(*-reserved-identifier, *-identifier-naming): the linker picks the names
#define COUNT(name)                                                                 \
    extern "C" long __real_##name(long, long, long, long, long, long);              \
    extern "C" long __wrap_##name(long a, long b, long c, long d, long e, long f) { \
        if (bench::tally != nullptr) ++bench::tally->system_calls;                  \
        return __real_##name(a, b, c, d, e, f);                                     \
    }

COUNT(recv)
COUNT(send)
COUNT(poll)
COUNT(epoll_wait)
COUNT(epoll_ctl)
COUNT(timerfd_settime)
COUNT(eventfd_read)
COUNT(eventfd_write)
COUNT(madvise)
// NOLINTEND(*-reserved-identifier, *-identifier-naming)
