// The floor for each job: the system calls that it cannot do without, and stdio for buffering.

#include <netinet/in.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cstdio>

#include "network/load.hpp"
#include "workloads.hpp"

namespace bench {
namespace {

/// The end to read, and the end to write.
using Link = std::array<int, 2>;

/// A message goes one way and comes back the other, with an `epoll_wait` before each read.
double round_trip(Count size, Link there, Link back) {
    const int epoll = epoll_create1(0);
    epoll_event event{.events = EPOLLIN, .data = {}};
    for (const Link link : {there, back}) epoll_ctl(epoll, EPOLL_CTL_ADD, link[0], &event);
    const auto pass = [&](Link link, const std::string& from, std::string& to) {
        for (std::size_t sent = 0, got = 0; got < to.size();) {
            if (sent < from.size()) sent += std::max(write(link[1], &from[sent], from.size() - sent), 0L);
            epoll_wait(epoll, &event, 1, -1);
            got += std::max(read(link[0], &to[got], to.size() - got), 0L);
        }
    };
    std::string message = line_of(size);
    std::string echo(message.size(), 0);
    return repeat("the message comes back", [&] {
        pass(there, message, echo);
        message.back() = 0;
        pass(back, echo, message);
        return message.back() == '\n';
    });
}

double pipes(Count size) {
    Link there{};
    Link back{};
    check(pipe2(there.data(), O_NONBLOCK) == 0 && pipe2(back.data(), O_NONBLOCK) == 0, "pipes can be made");
    return round_trip(size, there, back);
}

double unix_sockets(Count size) {
    Link ends{};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data());
    return round_trip(size, ends, {ends[1], ends[0]});
}

double udp(Count size) {
    const int server = bound_socket(SOCK_DGRAM);
    const int client = connect_to(SOCK_DGRAM, port_of(server));
    sockaddr address{};
    socklen_t length = sizeof address;
    getsockname(client, &address, &length);
    check(connect(server, &address, length) == 0, "the sockets are connected");
    return round_trip(size, {server, client}, {client, server});
}

template <class S>
FILE* open_stdio(S& stream) {
    cookie_io_functions_t calls{};
    if constexpr (std::same_as<S, Source>) {
        calls.read = [](void* source, char* data, std::size_t size) {
            return static_cast<ssize_t>(static_cast<S*>(source)->read_some({data, size}));
        };
    } else {
        calls.write = [](void* sink, const char* data, std::size_t size) {
            for (std::string_view rest(data, size); !rest.empty();)
                rest.remove_prefix(static_cast<S*>(sink)->write_some(rest));
            return static_cast<ssize_t>(size);
        };
    }
    return fopencookie(&stream, std::same_as<S, Source> ? "r" : "w", calls);
}

double read_line(Count size) {
    Source source(size);
    FILE* file = open_stdio(source);
    char* line = nullptr;
    std::size_t room = 0;
    return repeat("a line is whole", [&] {
        const auto length = static_cast<std::size_t>(getline(&line, &room, file));
        return std::ssize(std::string(line, length - 1)) == size - 1;
    });
}

double read_exact(Count size) {
    Source source(size);
    FILE* file = open_stdio(source);
    return repeat("a record is whole", [&] {
        std::string record(static_cast<std::size_t>(size), 0);
        return fread_unlocked(record.data(), record.size(), 1, file) == 1 && record.back() == '\n';
    });
}

double buffered_write(Count size) {
    Sink sink;
    FILE* file = open_stdio(sink);
    const std::string line = line_of(size);
    const double time =
        repeat("a line is taken", [&] { return fwrite_unlocked(line.data(), line.size(), 1, file) == 1; });
    check(fclose(file) == 0 && sink.total > 0 && sink.total % size == 0, "whole lines arrive");
    return time;
}

double file_read(Count size) {
    const int file = open(scratch_file(size).c_str(), O_RDONLY);
    std::vector<char> buffer(static_cast<std::size_t>(size));
    return repeat("the file is read", [&] { return pread(file, buffer.data(), buffer.size(), 0) == size; });
}

double run_process(Count size) {
    std::vector<std::string> command = printer_of(size);
    std::vector<char*> arguments(command.size() + 1);
    std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
    std::vector<char> buffer(largest_step);
    return repeat("the child's output arrives", [&] {
        Link ends{};
        check(pipe2(ends.data(), O_CLOEXEC) == 0, "a pipe can be made");
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
        pid_t child = 0;
        posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
        posix_spawn_file_actions_destroy(&actions);
        close(ends[1]);
        std::string output;
        for (ssize_t count = 0; (count = read(ends[0], buffer.data(), buffer.size())) > 0;)
            output.append(buffer.data(), static_cast<std::size_t>(count));
        close(ends[0]);
        return waitpid(child, nullptr, 0) == child && std::ssize(output) == size;
    });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(argc, argv,
                       {{"pipes", pipes},
                        {"unix_sockets", unix_sockets},
                        {"borrowed", unix_sockets},
                        {"udp", udp},
                        {"read_line", read_line},
                        {"read_exact", read_exact},
                        {"buffered_write", buffered_write},
                        {"file_read", file_read},
                        {"run_process", run_process}});
}
