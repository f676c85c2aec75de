#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <concepts>
#include <cstdio>
#include <cstdlib>

namespace support {

/// Starts a forked child that runs `body`, and exits with 0 if that returns true.
template <std::predicate Body>
pid_t fork_with(Body body) {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) _exit([&]() noexcept { return body(); }() ? EXIT_SUCCESS : EXIT_FAILURE);
    return child;
}

/// Blocks until the child ends. Returns its exit status, or minus the number of the signal that ended it.
inline int status_of(pid_t child) {
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child) std::abort();
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

}  // namespace support
