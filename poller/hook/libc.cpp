#include "libc.hpp"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include <cerrno>
#include <utility>

#include "report.hpp"

// The hooked functions that a sanitizer checks. A static one does not export its wrappers to dlsym.
// clang-format off
#define MAYFLY_CHECKED(each) each(read) each(readv) each(recv) each(recvfrom) each(recvmsg) each(recvmmsg) \
    each(write) each(writev) each(send) each(sendto) each(sendmsg) each(sendmmsg) each(accept) each(accept4) \
    each(poll) each(ppoll) each(getaddrinfo) each(close) each(dup2) each(dup3) each(setsockopt)
// clang-format on
#define MAYFLY_DECLARE(function) extern "C" [[gnu::weak]] void __interceptor_##function();
MAYFLY_CHECKED(MAYFLY_DECLARE)

namespace mayfly::hook::libc {
namespace {

/// A null `library` is the program, with all that it was linked against.
void* find_in(const char* library, const char* name) noexcept {
    void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) return nullptr;
    void* address = dlsym(handle, name);
    dlclose(handle);
    return address;
}

const void* module_of(const void* address) noexcept {
    Dl_info info{};
    return dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

/// A sanitizer that is linked into the same file has lost its wrapper's usual name to the hook.
void* displaced_wrapper(std::string_view name) noexcept {
#define MAYFLY_ENTRY(function) {#function, __interceptor_##function},
    const std::initializer_list<std::pair<std::string_view, void (*)()>> wrappers{
        MAYFLY_CHECKED(MAYFLY_ENTRY)};
    for (const auto& [wrapped, wrapper] : wrappers) {
        auto* address = reinterpret_cast<void*>(wrapper);
        if (wrapped == name && module_of(address) == module_of(&addresses)) return address;
    }
    return nullptr;
}

// Up front, since a signal handler may make the first call. Earlier initialisers find what they need
// themselves.
[[gnu::constructor]] void find_all() noexcept {
    for (std::size_t index = 0; index < names.size(); ++index) find(index);
}

}  // namespace

constinit std::array<std::atomic<void*>, names.size()> addresses{};

void* find(std::size_t index) noexcept {
    const int saved = errno;
    const char* name = names[index];
    void* address = displaced_wrapper(name);
    if (address == nullptr) address = dlsym(RTLD_NEXT, name);
    // There is no next one if the hooks were loaded after libc.
    if (address == nullptr) address = find_in(LIBC_SO, name);
    if (address == nullptr)
        detail::abort_with("mayfly: mayfly-hook needs libc as a shared library; link without -static");
    addresses[index].store(address, std::memory_order_relaxed);
    errno = saved;
    return address;
}

void* as_linked(const char* name) noexcept { return find_in(nullptr, name); }

const char* first_bypassed() noexcept {
    const auto* found = std::ranges::find_if(
        names, [](const char* name) { return as_linked(name) == find_in(LIBC_SO, name); });
    return found != names.end() ? *found : nullptr;
}

}  // namespace mayfly::hook::libc
