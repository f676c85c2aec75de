#include <mayfly/detail/fork_stamp.hpp>

#include <pthread.h>

#include <mayfly/detail/thread_state.hpp>

namespace mayfly::detail {
namespace {

unsigned forks = 0;

/// Counts from the first stamp on. Every environment has one, and a child begins without its parent's.
unsigned count_forks() noexcept {
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
        ++forks;
        here = {};
    });
    return forks;
}

}  // namespace

ForkStamp::ForkStamp() noexcept : forks_(count_forks()) {}

bool ForkStamp::inherited() const noexcept { return forks_ != forks; }

}  // namespace mayfly::detail
