#include <mayfly/readiness.hpp>

#include <poll.h>

#include <cerrno>

#include "table.hpp"
#include "watch.hpp"

namespace mayfly {
namespace {

[[noreturn]] void cannot_wait(int error, int fd) {
    detail::throw_system_error(error, "wait for", detail::descriptor_name(fd));
}

}  // namespace

bool is_ready(int fd, Readiness readiness) {
    pollfd query{.fd = fd, .events = static_cast<short>(readiness), .revents = 0};
    while (poll(&query, 1, 0) < 0) {
        if (errno != EINTR) cannot_wait(errno, fd);
    }
    // poll passes over a negative number in silence.
    if (fd < 0 || (query.revents & POLLNVAL) != 0) cannot_wait(EBADF, fd);
    return query.revents != 0;
}

bool wait_ready(int fd, Readiness readiness, Deadline deadline) {
    if (ready_now([&] { return is_ready(fd, readiness); })) return true;
    Wait wait("descriptor");
    const DescriptorClause clause(wait, fd, readiness);
    if (!wait.park(deadline)) return false;
    if (clause.closed()) detail::WaitTarget(fd).fail(clause.error());
    return true;
}

DescriptorClause::DescriptorClause(Wait& wait, int fd, Readiness readiness)
    : clause_(wait, queue_), fd_(fd), readiness_(readiness) {
    const int error = detail::Table::current().add_borrowed(*this);
    if (error != 0 && error != EPERM) cannot_wait(error, fd);
}

DescriptorClause::DescriptorClause(Wait& wait, detail::Watch& watch, Readiness readiness)
    : clause_(wait, queue_), watch_(&watch), fd_(watch.fd()), readiness_(readiness) {
    watch.enlist(*this);
}

DescriptorClause::~DescriptorClause() {
    if (table_ != nullptr) table_->remove(*this);
}

namespace detail {

bool WaitTarget::is_ready(Readiness readiness) const {
    if (watch_ == nullptr) return mayfly::is_ready(fd_, readiness);
    if (watch_->fd() < 0) fail(EBADF);
    if (!mayfly::is_ready(fd_, readiness)) return false;
    // The loop may not have seen the edge yet, and the read that follows must not wait for it.
    watch_->set_drained(false);
    return true;
}

void WaitTarget::enlist(std::optional<DescriptorClause>& clause, Wait& wait, Readiness readiness) const {
    if (clause) misuse("one case object is in two selects at once; give each routine its own");
    if (watch_ != nullptr) {
        clause.emplace(wait, *watch_, readiness);
    } else {
        clause.emplace(wait, fd_, readiness);
    }
}

void WaitTarget::fail(int error) const {
    if (watch_ != nullptr) watch_->fail(error, "wait for");
    if (error != EBADF) cannot_wait(error, fd_);
    throw_system_error(EBADF, "wait for", descriptor_name(fd_) + ", which has been closed");
}

}  // namespace detail
}  // namespace mayfly
