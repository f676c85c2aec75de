#include "injector.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <new>

#include <mayfly/detail/thread_state.hpp>

namespace support {
namespace {

constinit std::mutex mutex;
constinit std::atomic<Injector::Decide*> decider{nullptr};
constinit std::atomic<std::size_t> write_limit{0};
constinit std::atomic<std::ptrdiff_t> blocks{0};
constinit thread_local int spared = 0;

// NOLINTNEXTLINE(*-stringview-data-usage): it is a literal
bool out_of_memory() noexcept { return fails({ENOMEM}, allocation.data()); }

void* allocate(std::size_t size, std::align_val_t alignment) noexcept {
    void* block = nullptr;
    if (out_of_memory() ||
        posix_memalign(&block, std::max(static_cast<std::size_t>(alignment), sizeof(void*)), size) != 0)
        return nullptr;
    ++blocks;
    return block;
}

void* allocate_or_throw(std::size_t size, std::align_val_t alignment) {
    if (void* block = allocate(size, alignment)) return block;
    throw std::bad_alloc();
}

// Out of line, or GCC sees a `free` of what `new` gave, and warns.
[[gnu::noinline]] void release(void* block) noexcept {
    if (block != nullptr) --blocks;
    std::free(block);
}

constexpr std::align_val_t usual{alignof(std::max_align_t)};

}  // namespace

Injector::Injector(Decide decide, std::size_t longest_write) {
    write_limit = longest_write;
    decider = new Decide(std::move(decide));
}

Injector::~Injector() {
    write_limit = 0;
    const std::lock_guard guard(mutex);
    delete decider.exchange(nullptr);
}

Spared::Spared() noexcept { ++spared; }
Spared::~Spared() { --spared; }

std::ptrdiff_t live_blocks() noexcept { return blocks; }
std::size_t longest_write() noexcept { return write_limit; }

int injected(std::initializer_list<int> errors, const char* name) noexcept {
    if (decider == nullptr || spared != 0) return 0;
    const Spared own_calls;
    const std::lock_guard guard(mutex);
    const int before = errno;
    const int error = decider != nullptr ? (*decider)({.name = name, .errors = errors}) : 0;
    errno = error != 0 ? error : before;
    return error;
}

void* find_original(const char* name) noexcept {
    // Clang links a sanitizer into the program itself, where RTLD_NEXT does not look.
    std::array<char, 100> interceptor{};
    std::snprintf(interceptor.data(), interceptor.size(), "__interceptor_%s", name);
    void* found = dlsym(RTLD_DEFAULT, interceptor.data());
    return found != nullptr ? found : dlsym(RTLD_NEXT, name);
}

}  // namespace support

using namespace support;
using std::align_val_t;
using std::nothrow_t;
using std::size_t;

// The array forms too, since a sanitizer's own do not call the plain ones.
// NOLINTBEGIN(*-inconsistent-declaration-parameter-name, *-named-parameter): the library's names are reserved
void* operator new(size_t size) { return allocate_or_throw(size, usual); }
void* operator new[](size_t size) { return allocate_or_throw(size, usual); }
void* operator new(size_t size, align_val_t alignment) { return allocate_or_throw(size, alignment); }
void* operator new(size_t size, const nothrow_t&) noexcept { return allocate(size, usual); }
void operator delete(void* block) noexcept { release(block); }
void operator delete[](void* block) noexcept { release(block); }
void operator delete(void* block, size_t) noexcept { release(block); }
void operator delete[](void* block, size_t) noexcept { release(block); }
void operator delete(void* block, align_val_t) noexcept { release(block); }
void operator delete(void* block, size_t, align_val_t) noexcept { release(block); }

/// Buffers grow with it. Their blocks are left to LeakSanitizer.
extern "C" void* realloc(void* block, size_t size) noexcept {
    // AddressSanitizer calls it as a thread starts, and cannot do without.
    const bool has_environment = mayfly::detail::here.running != nullptr;
    return has_environment && out_of_memory() ? nullptr : original<realloc>()(block, size);
}
// NOLINTEND(*-inconsistent-declaration-parameter-name, *-named-parameter)
