// Polls and sleeps. The answer of a poll always comes from the real call, with no time to wait.

#include <climits>
#include <fstream>
#include <span>
#include <string>
#include <vector>

#include <mayfly/this_routine.hpp>

#include "calls.hpp"
#include "patience.hpp"

namespace mayfly::hook {
namespace {

constexpr timespec no_time{};

Deadline deadline_of(const timespec* timeout) {
    return timeout != nullptr ? Deadline::after(to_duration(*timeout)) : Deadline::never();
}

bool returns_at_once(const timespec* timeout) noexcept {
    return timeout != nullptr && (!is_valid(*timeout) || to_duration(*timeout).count() == 0);
}

/// True if a descriptor ended the wait.
bool park_on(std::span<const pollfd> queries, Deadline deadline) {
    constexpr int known =
        POLLIN | POLLPRI | POLLOUT | POLLRDHUP | POLLRDNORM | POLLRDBAND | POLLWRNORM | POLLWRBAND;
    struct Watched {
        std::optional<Target> target;
        std::optional<DescriptorClause> clause;
    };
    Wait wait("poll or select");
    std::vector<Watched> watched(queries.size());
    for (auto each = watched.begin(); const pollfd& query : queries) {
        if (query.fd < 0) continue;
        each->target.emplace(query.fd).hold();
        // NOLINTNEXTLINE(*EnumCastOutOfRange): a set of flags
        each++->clause.emplace(wait, query.fd, static_cast<Readiness>(query.events & known));
    }
    return wait.park(deadline);
}

/// Repeats `ask`, which has just found nothing, until it finds something or the time is up.
template <std::invocable Ask>
Result keep_asking(std::span<const pollfd> queries, Deadline deadline, const sigset_t* mask, Ask ask) {
    // The mask is the whole thread's, so it holds only while asking. Its signals stay pending until then.
    constexpr auto signal_interval = std::chrono::milliseconds(10);
    Backoff backoff;
    for (unsigned fruitless = 0;;) {
        const Deadline next =
            mask != nullptr ? std::min(deadline.time(), Clock::now() + signal_interval) : deadline;
        const bool woken = park_on(queries, next);
        const Result result = ask();
        if (result != 0 || Clock::now() >= deadline.time()) return result;
        // Epoll reports every hang-up, even one that select has no set for.
        if (woken && ++fruitless > 1) backoff.sleep(deadline);
    }
}

/// Programs pass their descriptor limit with sets that are far shorter, and the kernel stops at the end of
/// its table.
int usable_count(int count) {
    if (count <= FD_SETSIZE) return count;
    int table_size = count;
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word;) {
        if (word == "FDSize:") status >> table_size;
    }
    return std::min(count, table_size);
}

Result select_until(int count, const std::array<fd_set*, 3>& sets, Deadline deadline, const sigset_t* mask) {
    begin_call();
    count = usable_count(count);
    // Not FD_SET, whose fortified form refuses the longer sets that the kernel takes.
    const auto word = [&](std::size_t set, int fd) -> unsigned long& {
        return reinterpret_cast<unsigned long*>(sets[set])[fd / NFDBITS];
    };
    const auto bit = [](int fd) { return 1UL << (fd % NFDBITS); };
    constexpr std::array<short, 3> events{POLLIN, POLLOUT, POLLPRI};

    std::vector<pollfd> queries;
    for (std::size_t set = 0; set < sets.size(); ++set) {
        for (int fd = 0; sets[set] != nullptr && fd < count; ++fd) {
            if ((word(set, fd) & bit(fd)) != 0)
                queries.push_back({.fd = fd, .events = events[set], .revents = 0});
        }
    }
    const auto refill = [&] {
        for (const pollfd& query : queries) {
            word(static_cast<std::size_t>(std::ranges::find(events, query.events) - events.begin()),
                 query.fd) |= bit(query.fd);
        }
    };
    const auto ask = [&] {
        refill();
        return result_of(libc::pselect(count, sets[0], sets[1], sets[2], &no_time, mask));
    };
    Result result = ask();
    if (result == 0 && in_signal_handler()) {
        const timespec left = time_left(deadline);
        refill();
        return result_of(libc::pselect(count, sets[0], sets[1], sets[2], &left, mask));
    }
    if (result == 0) result = contain([&] { return keep_asking(queries, deadline, mask, ask); });
    if (result < 0) refill();
    return result;
}

/// Sleeps until `clock` shows `time`. Any but the monotonic one may be set meanwhile.
void sleep_until_shown(clockid_t clock, const timespec& time) {
    const Clock::duration longest =
        clock == CLOCK_MONOTONIC ? Clock::duration::max() : std::chrono::seconds(1);
    const auto left = [&] {
        timespec now{};
        clock_gettime(clock, &now);
        return to_duration(time) - to_duration(now);
    };
    do {
        sleep_for(std::min(left(), longest));
    } while (left().count() > 0);
}

}  // namespace

Result ppoll(pollfd* queries, nfds_t count, const timespec* timeout, const sigset_t* mask) {
    if (returns_at_once(timeout)) return result_of(libc::ppoll(queries, count, timeout, mask));
    const Deadline deadline = deadline_of(timeout);
    begin_call();
    const auto ask = [&] { return result_of(libc::ppoll(queries, count, &no_time, mask)); };
    const Result result = ask();
    if (result != 0) return result;
    if (in_signal_handler()) return result_of(libc::ppoll(queries, count, timeout, mask));
    return keep_asking({queries, count}, deadline, mask, ask);
}

Result poll(pollfd* queries, nfds_t count, int milliseconds) {
    if (milliseconds == 0) return result_of(libc::poll(queries, count, 0));
    const timespec timeout{.tv_sec = milliseconds / 1000, .tv_nsec = (milliseconds % 1000) * 1'000'000L};
    return hook::ppoll(queries, count, milliseconds > 0 ? &timeout : nullptr, nullptr);
}

Result select(int count, fd_set* readable, fd_set* writable, fd_set* urgent, timeval* timeout) {
    if (timeout == nullptr)
        return select_until(count, {readable, writable, urgent}, Deadline::never(), nullptr);
    if (timeout->tv_sec < 0 || timeout->tv_usec < 0 || !timerisset(timeout)) {
        return result_of(libc::select(count, readable, writable, urgent, timeout));
    }
    const Deadline deadline = Deadline::after(to_duration(*timeout));
    const Result result = select_until(count, {readable, writable, urgent}, deadline, nullptr);
    const timespec left = time_left(deadline);
    TIMESPEC_TO_TIMEVAL(timeout, &left);
    return result;
}

Result pselect(int count, fd_set* readable, fd_set* writable, fd_set* urgent, const timespec* timeout,
               const sigset_t* mask) {
    if (returns_at_once(timeout))
        return result_of(libc::pselect(count, readable, writable, urgent, timeout, mask));
    return select_until(count, {readable, writable, urgent}, deadline_of(timeout), mask);
}

Result clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
    constexpr std::array ticking_clocks{CLOCK_MONOTONIC, CLOCK_REALTIME, CLOCK_BOOTTIME, CLOCK_TAI};
    if (time == nullptr || !is_valid(*time) || std::ranges::count(ticking_clocks, clock) == 0 ||
        in_signal_handler()) {
        return -libc::clock_nanosleep(clock, flags, time, left);
    }
    if ((flags & TIMER_ABSTIME) != 0) return sleep_until_shown(clock, *time), 0;
    const Deadline deadline = deadline_of(time);
    const Result result = contain([&] { return sleep_until(deadline), Result{0}; });
    if (result != 0 && left != nullptr) *left = time_left(deadline);
    return result;
}

}  // namespace mayfly::hook
