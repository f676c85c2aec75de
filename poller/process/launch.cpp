#include "launch.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include <fmt/format.h>

#include "io/watch.hpp"

namespace mayfly::detail {
namespace {

constexpr std::array stream_names{"input", "output", "error"};

/// The system would cut the text short there, and run something else.
void refuse_nul(const std::string& text) {
    if (text.find('\0') == std::string::npos) return;
    throw UsageError(fmt::format("mayfly: cannot pass {:?} to a program: it has a NUL in it", text));
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const std::string& text : strings) {
        refuse_nul(text);
        pointers.push_back(const_cast<char*>(text.c_str()));
    }
    pointers.push_back(nullptr);
    return pointers;
}

/// What `posix_spawn` is to do between its fork and its exec.
class Plan : Pinned {
public:
    Plan(std::string_view program, bool own_group) noexcept : program_(program) {
        posix_spawn_file_actions_init(&actions_);
        posix_spawnattr_init(&attributes_);
        sigset_t signals;
        sigemptyset(&signals);
        posix_spawnattr_setsigmask(&attributes_, &signals);
        // Servers ignore it, and programs in a pipeline rely on it.
        sigaddset(&signals, SIGPIPE);
        posix_spawnattr_setsigdefault(&attributes_, &signals);
        posix_spawnattr_setflags(&attributes_,
                                 static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                    (own_group ? POSIX_SPAWN_SETPGROUP : 0)));
    }

    ~Plan() {
        posix_spawnattr_destroy(&attributes_);
        posix_spawn_file_actions_destroy(&actions_);
    }

    void redirect(int stream, Redirect target, PipeStream& ours) {
        if (const int* fd = std::get_if<int>(&target)) {
            give(*fd, stream);
        } else if (target == Redirect(Stdio::null)) {
            check(posix_spawn_file_actions_addopen(&actions_, stream, "/dev/null", O_RDWR, 0));
        } else if (target == Redirect(Stdio::merged)) {
            if (stream != STDERR_FILENO) misuse("only standard error can be Stdio::merged");
            check(posix_spawn_file_actions_adddup2(&actions_, STDOUT_FILENO, stream));
        } else if (target == Redirect(Stdio::pipe)) {
            std::array<int, 2> ends{};
            if (pipe2(ends.data(), O_CLOEXEC) != 0) check(errno);
            const Descriptor theirs(ends[stream == STDIN_FILENO ? 0 : 1]);
            Descriptor kept(ends[stream == STDIN_FILENO ? 1 : 0]);
            give(theirs.get(), stream);
            ours = PipeStream(std::move(kept),
                              fmt::format("the standard {} of {:?}", stream_names.at(stream), program_));
        }
    }

    void change_directory(const std::string& directory) {
        refuse_nul(directory);
        place_ = fmt::format(" in {:?}", directory);
        check(posix_spawn_file_actions_addchdir_np(&actions_, directory.c_str()));
    }

    pid_t run(char* const* arguments, char* const* environment) {
        pid_t pid = 0;
        check(posix_spawnp(&pid, *arguments, &actions_, &attributes_, arguments, environment));
        return pid;
    }

private:
    void check(int error) const {
        if (error != 0) process_failed(error, "run", program_, place_);
    }

    void give(int fd, int stream) {
        // By way of a number above the standard three, which an earlier step may have overwritten.
        Descriptor& copy = given_.at(stream) = Descriptor(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
        check(copy ? posix_spawn_file_actions_adddup2(&actions_, copy.get(), stream) : errno);
    }

    std::string_view program_;
    std::string place_;
    posix_spawn_file_actions_t actions_{};
    posix_spawnattr_t attributes_{};
    std::array<Descriptor, 3> given_;
};

}  // namespace

void process_failed(int error, std::string_view verb, std::string_view program, std::string_view detail) {
    throw_system_error(error, verb, fmt::format("{:?}{}", program, detail));
}

pid_t launch(const std::vector<std::string>& arguments, const ProcessOptions& options, ChildPipes& pipes) {
    if (arguments.empty()) misuse("a Process needs at least the name of its program");
    Plan plan(arguments.front(), options.own_group);
    plan.redirect(STDIN_FILENO, options.in, pipes[STDIN_FILENO]);
    plan.redirect(STDOUT_FILENO, options.out, pipes[STDOUT_FILENO]);
    plan.redirect(STDERR_FILENO, options.err, pipes[STDERR_FILENO]);
    if (!options.directory.empty()) plan.change_directory(options.directory.native());
    return plan.run(c_strings(arguments).data(),
                    options.environment ? c_strings(*options.environment).data() : environ);
}

}  // namespace mayfly::detail
