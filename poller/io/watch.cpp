#include "watch.hpp"

#include <system_error>

#include <fmt/format.h>

#include "report.hpp"

namespace mayfly {
namespace detail {

void throw_system_error(int error, std::string_view action, std::string_view subject) {
    throw std::system_error(error, std::generic_category(),
                            fmt::format("mayfly: cannot {} {}", action, subject));
}

std::string descriptor_name(int fd) { return fmt::format("descriptor {}", fd); }

void Watch::fail(int error, std::string_view action) const {
    throw_system_error(error, action, descriptor_ ? name() : name() + ", which has been closed");
}

bool Watch::leave_home() noexcept {
    if (home_ == nullptr) return true;
    if (!home_->leave(fd(), waits != 0)) return false;
    home_.reset();
    waits = 0;
    return true;
}

Descriptor Watch::release() noexcept {
    if (!descriptor_) return {};
    if (!at_home() && !leave_home())
        abort_with(
            fmt::format("mayfly: {} was closed while a routine of another thread waits on it", name()));
    // Even if it has no home here, routines may have borrowed it.
    if (Table* table = Table::existing()) table->forget(fd());
    home_.reset();
    return std::move(descriptor_);
}

void Watch::enlist(DescriptorClause& clause) {
    const bool known = at_home();
    if (!known && !leave_home())
        misuse("routines of two threads wait on one stream or socket; give each thread its own");
    Table& table = Table::current();
    const int error = table.add_owned(clause, known);
    if (error == EPERM) return;
    if (error != 0) fail(error, "wait for");
    if (!known) home_ = table.home;
}

}  // namespace detail

int WatchedDescriptor::fd() const noexcept { return watch_ != nullptr ? watch_->fd() : -1; }

void WatchedDescriptor::close() noexcept { const Descriptor closing = release(); }

Descriptor WatchedDescriptor::release() noexcept {
    return watch_ != nullptr ? watch_->release() : Descriptor();
}

std::shared_ptr<detail::Watch> WatchedDescriptor::share() const {
    if (watch_ == nullptr)
        detail::misuse("this stream or socket is empty: it was never opened, or was moved from");
    return watch_;
}

}  // namespace mayfly
