#include <mayfly/pipe.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include <mayfly/offload.hpp>

#include "cached_reader.hpp"
#include "stream_watch.hpp"

namespace mayfly {
namespace {

constexpr int rwf_nosignal = 0x100;  // Linux 6.18; older C libraries lack the name

/// Where `write` has no flag against SIGPIPE, the signal is blocked and then taken.
template <std::invocable Write>
ssize_t without_sigpipe(Write write) {
    sigset_t sigpipe;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
    const bool was_blocked = sigismember(&before, SIGPIPE) == 1;
    sigset_t pending;
    const bool was_pending = was_blocked && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE) == 1;

    const ssize_t result = write();
    const int error = errno;
    if (result < 0 && error == EPIPE && !was_pending) {
        const timespec no_time{};
        sigtimedwait(&sigpipe, nullptr, &no_time);
    }
    if (!was_blocked) pthread_sigmask(SIG_SETMASK, &before, nullptr);
    errno = error;
    return result;
}

/// `preadv2` or `pwritev2`.
using Transfer = ssize_t (*)(int, const iovec*, int, off_t, int);

ssize_t transfer(Transfer call, int fd, std::span<iovec> pieces, int flags = 0) {
    return call(fd, pieces.data(), static_cast<int>(pieces.size()), -1, flags);
}

class Named : public detail::StreamWatch {
public:
    Named(Descriptor descriptor, std::string_view name)
        : StreamWatch(std::move(descriptor)), name_(name.empty() ? detail::descriptor_name(fd()) : name) {}

    [[nodiscard]] std::string name() const final { return name_; }

private:
    std::string name_;
};

class PipeWatch final : public Named {
public:
    using Named::Named;

    std::size_t read(std::span<char> buffer) override {
        iovec piece{buffer.data(), buffer.size()};
        return perform(Readiness::readable, "read from", "PipeStream::read",
                       [&](int fd) { return attempt(preadv2, fd, {&piece, 1}); });
    }

    std::size_t write(std::span<iovec> pieces) override {
        return perform(Readiness::writable, "write to", "PipeStream::write", [&](int fd) {
            if (takes_nosignal_) {
                const ssize_t result = transfer(pwritev2, fd, pieces, RWF_NOWAIT | rwf_nosignal);
                if (result >= 0 || errno != EOPNOTSUPP) return result;
                takes_nosignal_ = false;
            }
            return without_sigpipe([&] { return attempt(pwritev2, fd, pieces); });
        });
    }

private:
    ssize_t attempt(Transfer call, int fd, std::span<iovec> pieces) {
        if (takes_nowait_) {
            const ssize_t result = transfer(call, fd, pieces, RWF_NOWAIT);
            if (result >= 0 || errno != EOPNOTSUPP) return result;
            takes_nowait_ = false;
        }
        // Terminals and FIFOs obey only the flag that they share with other processes. It is set for the
        // length of one call.
        const int flags = fcntl(fd, F_GETFL);
        if ((flags & O_NONBLOCK) != 0) return transfer(call, fd, pieces);
        if (fcntl(fd, F_SETFL, flags | O_NONBLOCK) != 0) return -1;
        const ssize_t result = transfer(call, fd, pieces);
        const int error = errno;
        fcntl(fd, F_SETFL, flags);
        errno = error;
        return result;
    }

    bool takes_nowait_ = true;
    bool takes_nosignal_ = true;
};

/// Files are always "ready", and block all the same.
class FileWatch final : public Named {
public:
    using Named::Named;

    std::size_t read(std::span<char> buffer) override {
        // The kernel locks the position for the length of a call, and a worker's may be waiting for the disk.
        if (ready_now([this] { return on_workers_.use_count() == 1; })) {
            if (const std::size_t count = cache_.read(fd(), buffer)) return count;
        }
        iovec piece{buffer.data(), buffer.size()};
        return on_worker(preadv2, {&piece, 1}, "read from");
    }

    std::size_t write(std::span<iovec> pieces) override { return on_worker(pwritev2, pieces, "write to"); }

private:
    std::size_t on_worker(Transfer call, std::span<iovec> pieces, const char* action) {
        // The worker has a duplicate, in case the stream is closed and its number reused meanwhile.
        const Descriptor own(fcntl(fd(), F_DUPFD_CLOEXEC, 0));
        if (!own) fail(errno, action);
        const ssize_t result = offload([&, counted = on_workers_] {
            const ssize_t count = TEMP_FAILURE_RETRY(transfer(call, own.get(), pieces));
            return count >= 0 ? count : -errno;
        });
        if (result < 0) fail(static_cast<int>(-result), action);
        return static_cast<std::size_t>(result);
    }

    detail::CachedReader cache_{(fcntl(fd(), F_GETFL) & O_DIRECT) != 0};
    std::shared_ptr<void> on_workers_ = std::make_shared<char>();  // each call there holds a copy
};

std::shared_ptr<detail::StreamWatch> watch_of(Descriptor descriptor, std::string_view name) {
    struct stat status{};
    if (fstat(descriptor.get(), &status) != 0) {
        const int error = errno;
        detail::throw_system_error(error, "make a stream of", detail::descriptor_name(descriptor.get()));
    }
    if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode))
        return std::make_shared<FileWatch>(std::move(descriptor), name);
    return std::make_shared<PipeWatch>(std::move(descriptor), name);
}

PipeStream standard_stream(int fd, const char* name) {
    // Above 2, so that it cannot pose as a standard stream that the process has closed.
    Descriptor copy(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!copy) detail::throw_system_error(errno, "open", name);
    return PipeStream(std::move(copy), name);
}

}  // namespace

PipeStream::PipeStream(Descriptor descriptor, std::string_view name)
    : DescriptorStream(watch_of(std::move(descriptor), name)) {}

Pipe make_pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) detail::throw_system_error(errno, "make", "a pipe");
    Descriptor reader(ends[0]);
    Descriptor writer(ends[1]);
    return {.reader = PipeStream(std::move(reader), "a pipe"),
            .writer = PipeStream(std::move(writer), "a pipe")};
}

PipeStream standard_input() { return standard_stream(STDIN_FILENO, "standard input"); }
PipeStream standard_output() { return standard_stream(STDOUT_FILENO, "standard output"); }
PipeStream standard_error() { return standard_stream(STDERR_FILENO, "standard error"); }

}  // namespace mayfly
