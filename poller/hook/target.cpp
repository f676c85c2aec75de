#include "target.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <mutex>

#include <mayfly/detail/fork_stamp.hpp>

#include "kept_errno.hpp"
#include "libc.hpp"

namespace mayfly::hook {

/// The process's held targets, by number. It takes no memory, since a signal handler may use it.
class Target::Register {
public:
    class Lock : detail::Pinned {
    public:
        Lock() { lock(); }
        ~Lock() { unlock(); }
    };

    static void open() {
        owner = getpid();
        detail::on_fork(lock, unlock, [] {
            // The calls that a child inherits never go on, so it must not keep their files open.
            for (Bucket& each : buckets) {
                while (Target* target = each.targets.front()) remove(*target);
            }
            owner = getpid();
            unlock();
        });
    }

    /// Needs no lock. A child of `vfork` shares the register, but not the descriptors.
    static bool may_have(int fd) noexcept {
        return bucket(fd).size != 0 && !locked_here && getpid() == owner;
    }

    static Target* find(int fd) noexcept {
        for (Target& target : bucket(fd).targets) {
            // A routine that its thread's exit abandoned never goes on either.
            if (target == fd && target.routine_->scheduler != nullptr) return &target;
        }
        return nullptr;
    }

    static void add(Target& target) noexcept {
        bucket(target).targets.push_back(target);
        ++bucket(target).size;
    }

    static void remove(Target& target) noexcept {
        bucket(target).targets.erase(target);
        --bucket(target).size;
    }

private:
    struct Bucket {
        detail::List<Target, &Target::links_> targets;
        std::atomic<unsigned> size;
    };

    static Bucket& bucket(int fd) noexcept { return buckets[static_cast<unsigned>(fd) % buckets.size()]; }

    static void lock() {
        locked_here = true;
        mutex.lock();
    }
    static void unlock() {
        mutex.unlock();
        locked_here = false;
    }

    static std::array<Bucket, 1024> buckets;
    static inline constinit std::mutex mutex;
    static inline constinit thread_local std::atomic<bool> locked_here{false};
    static inline constinit std::atomic<pid_t> owner{0};
};

constinit decltype(Target::Register::buckets) Target::Register::buckets{};

void Target::hold() {
    if (routine_ != nullptr) return;
    [[maybe_unused]] static const bool opened = (Register::open(), true);
    const Register::Lock lock;
    routine_ = detail::here.running;
    Register::add(*this);
}

void Target::let_go() noexcept {
    {
        const Register::Lock lock;
        Register::remove(*this);
    }
    if (is_duplicate_) libc::close(*this);
}

void Target::rescue(int fd) noexcept {
    if (fd < 0 || !Register::may_have(fd)) return;
    const detail::KeptErrno kept_errno;
    const Register::Lock lock;
    while (Target* target = Register::find(fd)) {
        Register::remove(*target);
        // With no descriptors left this gives -1, so at least the call never touches the number's next file.
        target->fd_ = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        target->is_duplicate_ = *target >= 0;
        Register::add(*target);
    }
}

}  // namespace mayfly::hook
