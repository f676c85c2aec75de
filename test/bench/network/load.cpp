#include "network/load.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <system_error>
#include <thread>

namespace bench {

Tally* tally = nullptr;

namespace {

using namespace std::chrono_literals;

Servers servers{};

Count now(Count& counter) { return std::atomic_ref(counter).load(); }

void wait_until(const std::function<bool()>& condition, std::string_view promise) {
    for (const auto deadline = Clock::now() + 25s; !condition(); std::this_thread::sleep_for(10ms))
        check(Clock::now() < deadline, promise);
}

void allow_descriptors(Count count) {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::max(limit.rlim_cur, static_cast<rlim_t>(count + 100));
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
        throw std::system_error(errno, std::generic_category(), "cannot raise the limit on descriptors");
}

class Server {
public:
    Server(void (*serve)(), int type) : socket_(bound_socket(type)), process_(prepare(serve, type), false) {}

    [[nodiscard]] int port() const { return port_of(socket_); }
    [[nodiscard]] Nanoseconds cpu_time() const { return process_.cpu_time(); }

private:
    [[nodiscard]] std::function<void()> prepare(void (*serve)(), int type) const {
        if (type == SOCK_STREAM) {
            const int on = 1;
            setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
            check(listen(socket_, 65535) == 0, "the server listens");
        }
        const int file = memfd_create("tally", MFD_CLOEXEC);
        check(ftruncate(file, sizeof(Tally)) == 0, "the tally has memory");
        tally =
            static_cast<Tally*>(mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
        return [=, socket = socket_] {
            // By way of higher numbers, since either may have the other's now.
            const std::array<int, 2> copies{fcntl(socket, F_DUPFD_CLOEXEC, 10),
                                            fcntl(file, F_DUPFD_CLOEXEC, 10)};
            dup2(copies[0], server_socket);
            dup2(copies[1], tally_file);
            std::signal(SIGPIPE, SIG_IGN);
            serve();
        };
    }

    int socket_;
    Process process_;
};

struct Cost {
    double cpu;
    double system_calls;
};

/// What one request costs once wrk has all its connections going.
Cost under_wrk(Count connections, bool elsewhere = true) {
    allow_descriptors(connections);
    const Server server(servers.answer, SOCK_STREAM);
    const std::string url = "http://127.0.0.1:" + std::to_string(server.port());
    Process wrk(
        [&] {
            execute({"wrk", "-t1", "-d30s", "--timeout", "30s", "-c" + std::to_string(connections), url});
        },
        elsewhere);
    wait_until([&] { return now(tally->accepted) > connections; },
               "wrk's probe and every connection are accepted");
    std::this_thread::sleep_for(connections > 1000 ? 400ms : 100ms);

    const Count served = now(tally->served);
    const Count calls = now(tally->system_calls);
    const Nanoseconds cpu = server.cpu_time();
    std::this_thread::sleep_for(500ms);
    const auto requests = static_cast<double>(now(tally->served) - served);
    const Cost cost{.cpu = (server.cpu_time() - cpu).count() / requests,
                    .system_calls = static_cast<double>(now(tally->system_calls) - calls) / requests};

    wrk.signal(SIGINT);
    const std::string report = wrk.output();
    const std::size_t total = report.find(" requests in");
    check(total != std::string::npos, "wrk reports");
    const Count unread = now(tally->served) - std::stoll(report.substr(report.rfind('\n', total)));
    check(requests > 0 && unread >= 0 && unread <= connections, "each request gets one answer");
    check(report.find("errors") == std::string::npos && report.find("Non-2xx") == std::string::npos,
          "wrk sees no errors");
    return cost;
}

double http(Count connections) { return under_wrk(connections).cpu; }

/// The server's time for one of `count` calls of `operation`, after a tenth as many to warm up. Each adds
/// `work` to the tally. `connect(port)` gives what `operation` takes.
double under_client(void (*serve)(), int type, Count count, Count work, int (*connect)(int),
                    void (*operation)(int)) {
    const Server server(serve, type);
    const auto run = [&](Count operations) {
        const Count goal = now(tally->served) + (operations * work);
        const Nanoseconds before = server.cpu_time();
        Process client(
            [&] {
                const int target = connect(server.port());
                for (Count i = 0; i < operations; ++i) operation(target);
                std::puts("done");
            },
            true);
        check(client.output() == "done\n", "the client finishes");
        wait_until([&] { return now(tally->served) == goal; }, "the server gets everything once");
        return (server.cpu_time() - before).count() / static_cast<double>(operations);
    };
    run(count / 10);
    return run(count);
}

void exchange(int socket, std::string_view request, std::string_view expected) {
    std::array<char, request_buffer_size> buffer{};
    check(send(socket, request.data(), request.size(), 0) == std::ssize(request), "the request is sent");
    const ssize_t size = recv(socket, buffer.data(), buffer.size(), 0);
    check(size > 0 && std::string_view(buffer.data(), static_cast<std::size_t>(size)) == expected,
          "the answer is right");
}

/// One connection that is opened, asked once and closed.
double connect_and_close(Count count) {
    return under_client(
        servers.answer, SOCK_STREAM, count, 1, [](int port) { return port; },
        [](int port) {
            const int socket = connect_to(SOCK_STREAM, port);
            exchange(socket, "GET / HTTP/1.1\r\n\r\n", response);
            close(socket);
        });
}

/// Receiving 64 KiB.
double bulk(Count blocks) {
    return under_client(
        servers.sink, SOCK_STREAM, blocks, sink_buffer_size,
        [](int port) { return connect_to(SOCK_STREAM, port); },
        [](int socket) {
            static const std::array<char, sink_buffer_size> block{};
            check(send(socket, block.data(), block.size(), 0) == std::ssize(block), "the block is sent");
        });
}

double udp(Count round_trips) {
    return under_client(
        servers.echo, SOCK_DGRAM, round_trips, 1, [](int port) { return connect_to(SOCK_DGRAM, port); },
        [](int socket) { exchange(socket, "ping", "ping"); });
}

}  // namespace

Workloads system_call_workloads() {
    return {{"http_calls", [](Count size) { return 100 * under_wrk(size).system_calls; }},
            {"http_calls_one_core", [](Count size) { return 100 * under_wrk(size, false).system_calls; }}};
}

Workloads network_workloads(Servers given, Workloads more) {
    servers = given;
    more.insert({{"http", http}, {"connect_and_close", connect_and_close}, {"bulk", bulk}, {"udp", udp}});
    return more;
}

}  // namespace bench
