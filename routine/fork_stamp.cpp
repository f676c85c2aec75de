#include <mayfly/detail/fork_stamp.hpp>

#include <pthread.h>

#include <system_error>

#include <mayfly/detail/thread_state.hpp>

namespace mayfly::detail {
namespace {

unsigned forks = 0;

/// Counts from the first stamp on. Every environment has one, and a child begins without its parent's.
unsigned count_forks() {
    const auto in_child = [] {
        ++forks;
        here = {};
    };
    [[maybe_unused]] static const bool registered = (on_fork(nullptr, nullptr, in_child), true);
    return forks;
}

}  // namespace

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
    if (const int error = pthread_atfork(before, in_parent, in_child); error != 0)
        throw std::system_error(error, std::generic_category(), "mayfly: cannot register handlers for fork");
}

ForkStamp::ForkStamp() : forks_(count_forks()) {}

bool ForkStamp::inherited() const noexcept { return forks_ != forks; }

}  // namespace mayfly::detail
