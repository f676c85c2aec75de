#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "network/load.hpp"

namespace bench {
namespace {

/// On a machine with one core there is nowhere to go, and the process stays.
void leave_this_core() {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int core = 0; core < CPU_SETSIZE; ++core) {
        if (core != sched_getcpu()) CPU_SET(core, &cores);
    }
    sched_setaffinity(0, sizeof cores, &cores);
}

sockaddr_in loopback(int port) {
    return {.sin_family = AF_INET,
            .sin_port = htons(static_cast<std::uint16_t>(port)),
            .sin_addr = {htonl(INADDR_LOOPBACK)},
            .sin_zero = {}};
}

}  // namespace

Process::Process(const std::function<void()>& body, bool elsewhere) {
    std::array<int, 2> ends{};
    check(pipe2(ends.data(), O_CLOEXEC) == 0, "a pipe can be made");
    pid_ = fork();
    check(pid_ >= 0, "a process can be started");
    if (pid_ == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (elsewhere) leave_this_core();
        dup2(ends[1], STDOUT_FILENO);
        close(ends[1]);
        body();
        std::fflush(stdout);
        _exit(0);
    }
    close(ends[1]);
    output_ = ends[0];
}

Process::~Process() {
    signal(SIGKILL);
    waitpid(pid_, nullptr, 0);
    close(output_);
}

void Process::signal(int number) const { kill(pid_, number); }

Nanoseconds Process::cpu_time() const {
    clockid_t clock{};
    timespec time{};
    check(clock_getcpuclockid(pid_, &clock) == 0 && clock_gettime(clock, &time) == 0,
          "the server is running");
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::string Process::output(std::string_view text) {
    std::array<char, 4096> buffer{};
    while (text.empty() || printed_.find(text) == std::string::npos) {
        const ssize_t count = read(output_, buffer.data(), buffer.size());
        if (count <= 0) break;
        printed_.append(buffer.data(), static_cast<std::size_t>(count));
    }
    return printed_;
}

void execute(const std::vector<std::string>& command) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (const auto& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
    arguments.push_back(nullptr);
    execvp(arguments.front(), arguments.data());
    wrong_result(command.front() + " is installed");
}

int bound_socket(int type) {
    const int made = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const sockaddr_in address = loopback(0);
    check(bind(made, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0, "a port is free");
    return made;
}

int port_of(int socket) {
    sockaddr_in address{};
    socklen_t size = sizeof address;
    getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
    return ntohs(address.sin_port);
}

int connect_to(int type, int port) {
    const int made = socket(AF_INET, type, 0);
    const sockaddr_in address = loopback(port);
    check(connect(made, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
          "a client connects");
    return made;
}

}  // namespace bench
