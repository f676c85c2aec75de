#include <mayfly/host_link.hpp>

#include <fcntl.h>

#include <cerrno>
#include <system_error>

#include "loop.hpp"
#include "report.hpp"

namespace mayfly {

HostLink::HostLink(Clock::duration budget, Depth depth) : budget_(budget), alive_(std::make_shared<char>()) {
    detail::Loop& loop = detail::Loop::current();
    if (!loop.link_alive_.expired())
        detail::misuse("this thread is attached to a host loop already; detach that one first");
    fd_ = Descriptor(fcntl(loop.poller.fd(), F_DUPFD_CLOEXEC, 0));
    if (!fd_) throw std::system_error(errno, std::generic_category(), "mayfly: cannot attach to a host loop");
    // Not the loop's address, which a later thread's loop may have too.
    loop.link_ = serial_ = loop.scheduler.new_id();
    loop.link_alive_ = alive_;
    loop.host_depth_ = depth;
    loop.summon_ = nullptr;
    loop.summoned_ = false;
    loop.settle();
}

HostLink::~HostLink() {
    if (!is_here()) return;
    detail::Loop& loop = detail::Loop::current();
    loop.link_ = 0;
    loop.host_depth_ = nullptr;
}

void HostLink::summon_with(Summon summon, void* context) noexcept {
    if (!is_here()) return;
    detail::Loop& loop = detail::Loop::current();
    loop.summon_ = summon;
    loop.summon_context_ = context;
}

bool HostLink::is_here() const noexcept {
    return detail::here.scheduler != nullptr && detail::Loop::current().link_ == serial_;
}

void HostLink::dispatch() const {
    if (!is_here()) {
        detail::misuse(
            "a host loop ran on another thread than its adapter; attach it on the thread that runs it");
    }
    detail::Loop::current().dispatch(budget_);
}

void HostLink::dispatch_or_abort() const noexcept {
    try {
        dispatch();
    } catch (const UsageError& error) {
        detail::abort_with(error.what());
    }
}

}  // namespace mayfly
