#include "table.hpp"

#include <sys/epoll.h>

#include <cerrno>

#include "watch.hpp"

namespace mayfly::detail {
namespace {

constexpr std::uint32_t failures = EPOLLERR | EPOLLHUP;
constexpr std::uint32_t irregularities = failures | EPOLLRDHUP | EPOLLPRI;

constexpr std::uint32_t events_of(Readiness readiness) { return static_cast<std::uint32_t>(readiness); }

static_assert(events_of(Readiness::readable) == EPOLLIN && events_of(Readiness::urgent) == EPOLLPRI &&
              events_of(Readiness::writable) == EPOLLOUT && events_of(Readiness::hangup) == EPOLLRDHUP);

}  // namespace

Home::Home(Loop& loop) noexcept : scheduler_(&loop.scheduler), poller_(&loop.poller) {}

bool Home::leave(int fd, bool waited_on) noexcept {
    // A forked child shares the epoll set with its parent, and may have inherited the mutex locked.
    if (origin_.inherited()) return true;
    const std::lock_guard guard(mutex_);
    if (poller_ == nullptr) return true;
    if (waited_on) return false;
    static_cast<void>(poller_->control(EPOLL_CTL_DEL, fd, 0, 0));
    return true;
}

void Home::close() noexcept {
    const std::lock_guard guard(mutex_);
    scheduler_ = nullptr;
    poller_ = nullptr;
}

Table::Table(Loop& loop) : home(std::make_shared<Home>(loop)), loop_(loop) {}

Table::~Table() {
    home->close();
    for (const Slot& each : slots_) {
        for (DescriptorClause& clause : each.clauses) clause.table_ = nullptr;
    }
}

Table& Table::current() {
    Loop& loop = Loop::current();
    if (loop.descriptors == nullptr) loop.descriptors = std::make_unique<Table>(loop);
    return static_cast<Table&>(*loop.descriptors);
}

int Table::control(int operation, int fd, std::uint32_t events, bool owned) noexcept {
    serial_ = (serial_ % INT32_MAX) + 1;
    return loop_.poller.control(operation, fd, events | (owned ? EPOLLET : EPOLLONESHOT),
                                (Poller::Token{serial_} << 32) | static_cast<std::uint32_t>(fd));
}

int Table::arm(int fd, std::uint32_t events, bool owned) {
    // Only the kernel knows whether the number still names the file that the slot remembers.
    if (Slot* old = find(fd); old != nullptr && old->serial != 0) {
        const int error = control(EPOLL_CTL_MOD, fd, old->armed | events, old->owned || owned);
        if (error == 0) {
            old->serial = serial_;
            old->armed |= events;
            old->owned |= owned;
            old->drained = false;
        }
        if (error == 0 || error == ENOMEM) return error;
        evict(*old);
    }
    int error = control(EPOLL_CTL_ADD, fd, events, owned);
    if (error == EEXIST) error = control(EPOLL_CTL_MOD, fd, events, owned);
    if (error != 0) return error;
    if (find(fd) == nullptr) slots_.resize(static_cast<std::size_t>(fd) + 1);
    slot(fd) = {.clauses = {}, .serial = serial_, .armed = events, .owned = owned};
    return 0;
}

int Table::add_borrowed(DescriptorClause& clause) {
    const int error = arm(clause.fd_, events_of(clause.readiness_), false);
    if (error == 0) link(clause);
    return error;
}

int Table::add_owned(DescriptorClause& clause, bool known) {
    // Room to write is asked for only once it is wanted: some sockets announce it after every send.
    const std::uint32_t events = events_of(clause.readiness_) | EPOLLIN | EPOLLPRI | EPOLLRDHUP;
    if (!known || (events & ~slot(clause.fd_).armed) != 0) [[unlikely]] {
        if (const int error = arm(clause.fd_, events, true); error != 0) return error;
    }
    link(clause);
    return 0;
}

void Table::link(DescriptorClause& clause) noexcept {
    slot(clause.fd_).clauses.push_back(clause);
    clause.table_ = this;
    ++loop_.descriptor_waits;
    if (clause.watch_ != nullptr) ++clause.watch_->waits;
}

void Table::unlink(DescriptorClause& clause) noexcept {
    slot(clause.fd_).clauses.erase(clause);
    clause.table_ = nullptr;
    --loop_.descriptor_waits;
    if (clause.watch_ != nullptr) --clause.watch_->waits;
}

void Table::remove(DescriptorClause& clause) noexcept {
    if (&loop_.scheduler != here.scheduler) [[unlikely]] {
        // The table is a parent's, or its thread is ending; the descriptor may have a new home by now.
        clause.watch_ = nullptr;
        unlink(clause);
        return;
    }
    unlink(clause);
    const Slot& own = slot(clause.fd_);
    if (!own.owned && own.armed != 0 && own.clauses.empty()) forget(clause.fd_);
}

void Table::evict(Slot& slot, int error) noexcept {
    while (DescriptorClause* clause = slot.clauses.front()) {
        unlink(*clause);
        clause->error_ = error;
        clause->queue_.wake_one();
    }
    slot = {};
}

void Table::forget(int fd) noexcept {
    Slot* old = find(fd);
    if (old == nullptr || old->serial == 0) return;
    // Closing is not enough: the registration lasts for as long as any duplicate does.
    static_cast<void>(loop_.poller.control(EPOLL_CTL_DEL, fd, 0, 0));
    evict(*old);
}

void Table::ready(Poller::Token token, std::uint32_t events) noexcept {
    const auto fd = static_cast<int>(token & UINT32_MAX);
    Slot* own = find(fd);
    if (own == nullptr || own->serial != token >> 32) return;
    own->irregular |= (events & irregularities) != 0;
    if ((events & (EPOLLIN | irregularities)) != 0) own->drained = false;

    std::uint32_t still_wanted = 0;
    for (DescriptorClause& clause : own->clauses) {
        if ((events & (events_of(clause.readiness_) | failures)) != 0) {
            clause.queue_.wake_one();
        } else if (!clause.queue_.empty()) {
            still_wanted |= events_of(clause.readiness_) | failures;
        }
    }
    if (own->owned) return;
    own->armed = still_wanted;
    if (still_wanted == 0) return;
    if (const int error = control(EPOLL_CTL_MOD, fd, still_wanted, false); error == 0) {
        own->serial = serial_;
    } else {
        evict(*own, error == ENOMEM ? error : EBADF);
    }
}

}  // namespace mayfly::detail
