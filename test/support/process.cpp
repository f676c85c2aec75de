#include "support/process.hpp"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>
#include <system_error>

#include <mayfly/descriptor.hpp>

namespace support {
namespace {

using Characters = std::istreambuf_iterator<char>;

// Unlike a pipe it never fills, so nobody has to drain it while the program runs.
class MemoryFile {
public:
    explicit MemoryFile(std::string_view text = {}) : file_(memfd_create("stream", MFD_CLOEXEC)) {
        if (!file_) throw std::system_error(errno, std::generic_category(), "memfd_create");
        std::ofstream(path()) << text;
    }

    [[nodiscard]] int fd() const { return file_.get(); }

    [[nodiscard]] std::string text() const {
        std::ifstream file(path());
        return {Characters(file), Characters()};
    }

private:
    [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(fd()); }

    mayfly::Descriptor file_;
};

std::size_t statm_bytes(int column) {
    std::ifstream statm("/proc/self/statm");
    std::size_t pages = 0;
    for (int i = 0; i <= column; ++i) statm >> pages;
    return pages * static_cast<std::size_t>(getpagesize());
}

/// The command that Meson runs a cross build's programs with.
std::vector<std::string> emulator() {
    const char* wrapper = std::getenv("MESON_EXE_WRAPPER");  // NOLINT(*-mt-unsafe): no test sets variables
    std::istringstream words(wrapper != nullptr ? wrapper : "");
    return {std::istream_iterator<std::string>(words), std::istream_iterator<std::string>()};
}

}  // namespace

bool sanitized() { return dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") != nullptr; }

bool emulated() { return !emulator().empty(); }

Outcome run_built(const std::vector<std::string>& arguments, std::vector<std::string> variables) {
    std::vector<std::string> command = std::move(variables);
    command.insert(command.begin(), "env");
    std::ranges::copy(emulator(), std::back_inserter(command));
    std::ranges::copy(arguments, std::back_inserter(command));
    Outcome outcome = run_program(command);
    // The emulator's own last word on a fatal signal.
    outcome.err.resize(std::min(outcome.err.size(), outcome.err.find("qemu: uncaught target signal")));
    return outcome;
}

Outcome run_program(const std::vector<std::string>& arguments, std::string_view input) {
    std::vector<std::string> copies = arguments;
    std::vector<char*> argv(copies.size() + 1);
    std::ranges::transform(copies, argv.begin(), [](std::string& argument) { return argument.data(); });

    const MemoryFile in(input);
    const MemoryFile out;
    const MemoryFile err;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in.fd(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out.fd(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err.fd(), STDERR_FILENO);
    pid_t child = 0;
    const int error = posix_spawnp(&child, argv.front(), &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::system_error(error, std::generic_category(), "run " + arguments.front());

    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), out.text(), err.text()};
}

std::size_t count_descriptors() {
    const auto listed = std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
    // One of them is the listing's own.
    return static_cast<std::size_t>(listed) - 1;
}

std::size_t count_mappings() {
    std::ifstream maps("/proc/self/maps");
    return static_cast<std::size_t>(std::count(Characters(maps), Characters(), '\n'));
}

std::size_t mapped_bytes() { return statm_bytes(0); }
std::size_t resident_bytes() { return statm_bytes(1); }

}  // namespace support
