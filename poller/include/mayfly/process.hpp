#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <mayfly/clock.hpp>
#include <mayfly/pipe.hpp>

namespace mayfly {
namespace detail {
class ChildProcess;
}

/// Where one of a child's standard streams goes.
enum class Stdio : std::uint8_t {
    inherit,
    pipe,    ///< to `Process::in`, `out` or `err`
    null,    ///< /dev/null
    merged,  ///< for standard error only: wherever standard output goes
};

/// A `Stdio`, or a descriptor of which the child gets a duplicate.
using Redirect = std::variant<Stdio, int>;

/// How to start a child. Each member may be left out.
struct ProcessOptions {
    // NOLINTBEGIN(*-redundant-member-init): it lets callers leave a member out without a warning
    Redirect in = Stdio::inherit;
    Redirect out = Stdio::inherit;
    Redirect err = Stdio::inherit;
    /// The child's working directory; this process's if empty.
    std::filesystem::path directory{};
    /// The child's whole environment, as `NAME=value`; this process's if absent.
    std::optional<std::vector<std::string>> environment{};
    // NOLINTEND(*-redundant-member-init)
    /// Gives the child a process group, so that signals reach its own children too, and Ctrl-C does not.
    bool own_group = false;
    /// How long a child that has to be ended gets between SIGTERM and SIGKILL.
    Clock::duration grace = std::chrono::seconds(1);
};

/// How a child ended. Exactly one of the two is set.
struct ExitStatus {
    std::optional<int> code;
    std::optional<int> signal;

    /// Whether it exited with code 0. Never waits.
    [[nodiscard]] bool success() const noexcept { return code == 0; }
    bool operator==(const ExitStatus&) const = default;
};

/// A child process, which never outlives this object. It starts with no signal blocked and SIGPIPE at its
/// default.
class Process {
public:
    /// No process, to be assigned to.
    Process() = default;
    /// Starts the program that the first argument names, looked up in PATH unless it has a slash. No shell is
    /// involved. Throws `std::system_error` if it cannot be run. Never waits.
    explicit Process(const std::vector<std::string>& arguments, const ProcessOptions& options = {});
    Process(Process&&) noexcept = default;
    /// Ends the child that it had, as the destructor does.
    Process& operator=(Process&& other) noexcept;
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    /// Closes the pipes. A child that still runs gets SIGTERM, then SIGKILL; waits, shielded, until it is
    /// reaped.
    ~Process();

    /// Never waits.
    [[nodiscard]] pid_t pid() const;

    /// These give this side of a stream that is `Stdio::pipe`, and throw `UsageError` for another. None
    /// waits.
    [[nodiscard]] PipeStream& in();
    [[nodiscard]] PipeStream& out();
    [[nodiscard]] PipeStream& err();

    /// Waits until the child has ended, and reaps it. Cancelling the wait leaves the child running.
    ExitStatus wait();
    /// Waits for the child's end or the deadline.
    [[nodiscard]] std::optional<ExitStatus> wait_until(Deadline deadline);
    template <Duration D>
    [[nodiscard]] std::optional<ExitStatus> wait_for(D span) {
        return wait_until(Deadline::after(span));
    }
    /// The status, if the child has ended. Never waits.
    [[nodiscard]] std::optional<ExitStatus> try_wait();

    /// Signals the child, or its group. Does nothing once it has been reaped. Never waits.
    void send_signal(int signal);

    /// Readable once the child has ended, for `on_readable` in a `select`. Never waits.
    [[nodiscard]] int fd() const;

private:
    [[nodiscard]] const std::shared_ptr<detail::ChildProcess>& child() const;

    std::shared_ptr<detail::ChildProcess> child_;
};

/// What `run_process` collected.
struct ProcessResult {
    ExitStatus status;
    std::string out;
    std::string err;
};

/// Runs a program to its end, feeds it `input` and collects its output: streams left as `Stdio::inherit` are
/// piped. Waits. If it is cancelled, or a stream brings over `limit` bytes (`std::length_error`), the child
/// is ended and reaped first. Input that the child does not read is dropped.
ProcessResult run_process(const std::vector<std::string>& arguments, std::string_view input = {},
                          ProcessOptions options = {}, std::size_t limit = std::size_t{1} << 30);

}  // namespace mayfly
