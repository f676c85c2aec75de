#pragma once

// Puts a server under load on loopback, and measures the server alone. It runs in a child process on the
// harness's core, and its clients run on another.

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/program.hpp"

namespace bench {

/// A server counts its work here, in memory that the driver shares. server.go repeats the layout.
struct Tally {
    Count accepted;
    Count served;  // requests, or bytes for a sink
    Count system_calls;
};

extern Tally* tally;

/// The descriptors that a server finds open: its socket, bound and non-blocking, and its `Tally`.
constexpr int server_socket = 3;
constexpr int tally_file = 4;

constexpr std::string_view response = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello";
constexpr std::size_t request_buffer_size = 1024;
constexpr std::size_t sink_buffer_size = 65536;
constexpr std::chrono::seconds read_timeout{30};

/// One runtime's servers. None returns.
struct Servers {
    void (*answer)();  // sends `response` for each read: a small request is never split on loopback
    void (*sink)();    // reads and counts
    void (*echo)();    // sends each datagram back
};

/// The workloads for these servers. Figures are the server's CPU time, in nanoseconds.
Workloads network_workloads(Servers given, Workloads more = {});

/// System calls per 100 requests, for a program that is linked with counted_calls.cpp. Past two a request
/// they are sleeps, so they depend on how busy the client keeps the server.
Workloads system_call_workloads();

/// A child process, killed with this object or its parent.
class Process {
public:
    /// The child's standard output is `output()`'s. With `elsewhere`, it runs on the other cores.
    Process(const std::function<void()>& body, bool elsewhere);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    [[nodiscard]] Nanoseconds cpu_time() const;
    void signal(int number) const;
    /// Waits until the child has printed `text`, or by default until it has ended. Returns all that it
    /// printed.
    std::string output(std::string_view text = {});

private:
    pid_t pid_;
    int output_;
    std::string printed_;
};

/// Replaces the process with a program from PATH.
[[noreturn]] void execute(const std::vector<std::string>& command);

/// A non-blocking socket on a free loopback port. A stream socket does not listen yet.
int bound_socket(int type);
int port_of(int socket);
int connect_to(int type, int port);

}  // namespace bench
