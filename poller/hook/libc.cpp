#include "libc.hpp"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include <cerrno>
#include <cstdio>

#include "report.hpp"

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
void* displaced_wrapper(const char* name) noexcept {
    std::array<char, 40> alias{};
    std::snprintf(alias.data(), alias.size(), "__interceptor_%s", name);
    void* wrapper = dlsym(RTLD_DEFAULT, alias.data());
    if (wrapper == nullptr) dlerror();  // or the program would take it for its own error
    return wrapper != nullptr && module_of(wrapper) == module_of(&addresses) ? wrapper : nullptr;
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
