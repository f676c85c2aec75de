#pragma once

// A program that links `injector_dep` has its own `operator new` and system calls, which tests can make fail.

#include <dlfcn.h>

#include <atomic>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>

#include <mayfly/detail/pinned.hpp>

namespace support {

/// The name that `operator new` and `realloc` go by.
inline constexpr std::string_view allocation = "allocation";

struct Call {
    std::string_view name;
    /// Some that its manual page allows. The first is the likeliest to last.
    std::span<const int> errors;
};

/// While it lives, it decides on every thread's calls, one at a time.
class Injector : mayfly::detail::Pinned {
public:
    /// Gives the `errno` that the call fails with, or 0. Its own calls are spared.
    using Decide = std::function<int(const Call&)>;

    /// No write to a socket or a pipe takes over `longest_write` bytes, if that is given.
    explicit Injector(Decide decide, std::size_t longest_write = 0);
    ~Injector();
};

/// Hides this thread's calls from the injector while it lives.
class Spared : mayfly::detail::Pinned {
public:
    Spared() noexcept;
    ~Spared();
};

/// Blocks from `operator new` and bytes from `mmap` that have not been given back.
std::ptrdiff_t live_blocks() noexcept;
std::ptrdiff_t live_mapped_bytes() noexcept;

// The rest is for writing a stand-in, from which `name` defaults to the right thing.

/// Asks the injector. If the call is to fail, sets `errno` and returns it.
int injected(std::initializer_list<int> errors, const char* name = __builtin_FUNCTION()) noexcept;
/// Whether the call is to fail, with `errno` set.
inline bool fails(std::initializer_list<int> errors, const char* name = __builtin_FUNCTION()) noexcept {
    return injected(errors, name) != 0;
}
/// 0 if there is no limit.
std::size_t longest_write() noexcept;
void* find_original(const char* name) noexcept;

/// The function that `StandIn` hides: a sanitizer's, or else the C library's.
template <auto StandIn>
auto original(const char* name = __builtin_FUNCTION()) noexcept {
    // No guarded static: waiting for its guard would make a system call.
    static constinit std::atomic<void*> found{nullptr};
    if (found == nullptr) found = find_original(name);
    return reinterpret_cast<decltype(StandIn)>(found.load());
}

}  // namespace support
