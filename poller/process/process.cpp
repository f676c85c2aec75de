#include <mayfly/process.hpp>

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include <mayfly/cancel.hpp>
#include <mayfly/detail/fork_stamp.hpp>
#include <mayfly/readiness.hpp>
#include <mayfly/this_routine.hpp>

#include "launch.hpp"

namespace mayfly {

namespace {

constexpr auto by_pidfd = static_cast<idtype_t>(3);  // P_PIDFD, a name that glibc lacks before 2.36

}  // namespace

/// Watched through a pidfd, so SIGCHLD and other people's children are left alone.
class detail::ChildProcess : Pinned {
public:
    ChildProcess(const std::vector<std::string>& arguments, const ProcessOptions& options)
        : program_(arguments.empty() ? "" : arguments.front()),
          grace_(options.grace),
          own_group_(options.own_group),
          pid_(launch(arguments, options, pipes_)),
          // Its wrapper in glibc 2.36 cannot be called from C++.
          pidfd_(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0))) {
        if (pidfd_) return;
        const int error = errno;
        if (error == ESRCH) lost();
        kill_and_block();
        process_failed(error, "watch", program_);
    }

    [[nodiscard]] pid_t pid() const noexcept { return pid_; }
    [[nodiscard]] int fd() const noexcept { return pidfd_.get(); }

    PipeStream& pipe(int stream) {
        if (!piped_.at(stream))
            misuse("this stream of the Process is not piped; ask for Stdio::pipe in its options");
        return pipes_.at(stream);
    }

    std::optional<ExitStatus> try_wait() {
        if (status_) return status_;
        siginfo_t info{};
        if (waitid(by_pidfd, fd(), &info, WEXITED | WNOHANG) != 0) lost();
        if (info.si_pid == 0) return std::nullopt;
        ExitStatus& status = status_.emplace();
        (info.si_code == CLD_EXITED ? status.code : status.signal) = info.si_status;
        return status;
    }

    std::optional<ExitStatus> wait_until(Deadline deadline) {
        while (wait_readable_until(fd(), deadline)) {
            if (const auto status = try_wait()) return status;
            // It has ended, but a debugger has yet to let go of it.
            sleep_for(std::chrono::milliseconds(1));
            if (Clock::now() >= deadline.time()) break;
        }
        return std::nullopt;
    }

    void send_signal(int signal) {
        // Until it is reaped, its number cannot be anybody else's.
        if (unreaped() && kill(target(), signal) != 0) process_failed(errno, "signal", program_);
    }

    void end() noexcept {
        for (PipeStream& pipe : pipes_) pipe.close();
        if (origin_.inherited() || !unreaped()) return;
        try {
            const Shield shield;
            send_signal(SIGTERM);
            send_signal(SIGCONT);
            // Not reaped yet, so that the rest of its group can still be named.
            if (!wait_readable_for(fd(), grace_) || own_group_) send_signal(SIGKILL);
            wait_until(Deadline::never());
        } catch (const std::exception&) {
            if (unreaped()) kill_and_block();
        }
    }

private:
    [[nodiscard]] pid_t target() const noexcept { return own_group_ ? -pid_ : pid_; }

    [[nodiscard]] bool unreaped() const noexcept {
        siginfo_t info{};
        return !status_ && waitid(by_pidfd, fd(), &info, WEXITED | WNOHANG | WNOWAIT) == 0;
    }

    /// For when the loop cannot help.
    void kill_and_block() const noexcept {
        if (kill(target(), SIGKILL) == 0) TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
    }

    [[noreturn]] void lost() const {
        process_failed(ECHILD, "get the exit status of", program_,
                       "; is SIGCHLD ignored, or does something else wait for every child?");
    }

    std::string program_;
    Clock::duration grace_;
    bool own_group_;
    ChildPipes pipes_;
    pid_t pid_;
    std::array<bool, 3> piped_{pipes_[0].is_open(), pipes_[1].is_open(), pipes_[2].is_open()};
    ForkStamp origin_;
    Descriptor pidfd_;
    std::optional<ExitStatus> status_;
};

Process::Process(const std::vector<std::string>& arguments, const ProcessOptions& options)
    : child_(std::make_shared<detail::ChildProcess>(arguments, options)) {}

Process& Process::operator=(Process&& other) noexcept {
    Process taken(std::move(other));
    std::swap(child_, taken.child_);
    return *this;
}

Process::~Process() {
    if (child_ != nullptr) child_->end();
}

const std::shared_ptr<detail::ChildProcess>& Process::child() const {
    if (child_ == nullptr) detail::misuse("this Process is empty: it was moved from, or never started");
    return child_;
}

pid_t Process::pid() const { return child()->pid(); }

int Process::fd() const { return child()->fd(); }

PipeStream& Process::in() { return child()->pipe(STDIN_FILENO); }

PipeStream& Process::out() { return child()->pipe(STDOUT_FILENO); }

PipeStream& Process::err() { return child()->pipe(STDERR_FILENO); }

ExitStatus Process::wait() { return wait_until(Deadline::never()).value_or(ExitStatus{}); }

std::optional<ExitStatus> Process::wait_until(Deadline deadline) {
    // A share, since this object may be gone when the wait ends.
    return std::shared_ptr(child())->wait_until(deadline);
}

std::optional<ExitStatus> Process::try_wait() { return child()->try_wait(); }

void Process::send_signal(int signal) { child()->send_signal(signal); }

}  // namespace mayfly
