// A server of the Redis protocol under redis-benchmark: demo/work_queue if WORK_QUEUE is defined, else Redis.
#include <sys/socket.h>

#include "network/load.hpp"

namespace bench {
namespace {

[[noreturn]] void serve(const std::string& port) {
#ifdef WORK_QUEUE
    execute({WORK_QUEUE, "--port", port});
#else
    execute({"redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""});
#endif
}

/// The server's CPU time for one LPUSH or RPOP from 50 clients, each with `depth` requests in flight.
double queue(Count depth) {
    // Both servers bind with this option, so the port can be held for them.
    const int holder = bound_socket(SOCK_STREAM);
    const int on = 1;
    setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    const std::string port = std::to_string(port_of(holder));
    Process server([&] { serve(port); }, false);
    const auto client = [&](std::vector<std::string> command) {
        command.insert(command.begin() + 1, {"-h", "127.0.0.1", "-p", port});
        return Process([&] { execute(command); }, true).output();
    };
    for (int tries = 0; client({"redis-cli", "PING"}) != "PONG\n"; ++tries)
        check(tries < 1000, "the server starts");

    const Count requests = 25'000 * depth;
    const Nanoseconds before = server.cpu_time();
    for (const auto& [test, left] : {std::pair("lpush", requests), std::pair("rpop", Count{0})}) {
        client({"redis-benchmark", "-q", "-t", test, "-n", std::to_string(requests), "-P",
                std::to_string(depth)});
        check(client({"redis-cli", "LLEN", "mylist"}) == std::to_string(left) + "\n",
              "every item goes in and out");
    }
    return (server.cpu_time() - before).count() / static_cast<double>(2 * requests);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::run_program(argc, argv, {{"queue", bench::queue}}); }
