#include "stack/guard.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>

#include "kept_errno.hpp"

namespace mayfly::detail {
namespace {

// Older C libraries lack the names.
constexpr int madv_populate_read = 22;   // Linux 5.14
constexpr int madv_guard_install = 102;  // Linux 6.13

/// Whether the kernel faults when it reads the page at `address` on our behalf. No signal is raised.
bool faults(std::byte* address) {
    const KeptErrno kept_errno;
    return madvise(address, 1, madv_populate_read) != 0 && errno == EFAULT;
}

/// Guard regions cost no mapping. Older kernels refuse them, as all kernels do for locked memory.
bool install_region(std::byte* guard, std::size_t size) {
    // qemu-user reports success for advice that it ignores, so none is trusted until one has been seen to
    // work.
    static constinit std::atomic<bool> proven{false};
    if (madvise(guard, size, madv_guard_install) != 0) return false;
    if (proven.load(std::memory_order_relaxed)) return true;
    if (!faults(guard)) return false;
    proven.store(true, std::memory_order_relaxed);
    return true;
}

}  // namespace

int install_guards(std::byte* first, std::size_t size, std::size_t stride, unsigned count) noexcept {
    bool regions = true;
    for (unsigned i = 0; i < count; ++i) {
        std::byte* guard = first + (i * stride);
        regions = regions && install_region(guard, size);
        if (!regions && mprotect(guard, size, PROT_NONE) != 0) return errno;
    }
    return 0;
}

}  // namespace mayfly::detail
