// Built twice: plain, with a thread for each client, and with the hooks (HOOKED), with a routine for each.

#include <hiredis.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <mutex>
#include <thread>
#include <vector>

#include <mayfly/environment.hpp>
#include <mayfly/scope.hpp>

#include "../../support/redis_server.hpp"
#include "harness/program.hpp"

#ifdef HOOKED
#include <mayfly/hook.hpp>
#endif

namespace bench {
namespace {

#ifdef HOOKED
void run_clients(Count size, std::invocable auto client) {
    mayfly::scope([&](mayfly::Scope& scope) {
        for (Count i = 0; i < size; ++i) {
            scope.spawn([&] {
                const mayfly::Cooperative guard;
                client();
            });
        }
    });
}
#else
void run_clients(Count size, std::invocable auto client) {
    std::vector<std::jthread> threads(static_cast<std::size_t>(size));
    for (std::jthread& thread : threads) thread = std::jthread(client);
}
#endif

/// libc refuses this clock without a system call, whose noise would hide the hook.
double outside_guard(Count /*size*/) {
    static_cast<void>(mayfly::Environment::current());
    Meter meter;
    const timespec time{};
    while (meter.next())
        check(clock_nanosleep(CLOCK_THREAD_CPUTIME_ID, 0, &time, nullptr) == EINVAL, "libc answers");
    return meter.elapsed_per_operation();
}

double ready_socket(Count /*size*/) {
    std::array ends{-1, -1};
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "there is a socket pair");
    Meter meter;
    run_clients(1, [&] {
        char byte = 0;
        while (meter.next(2))
            check(send(ends[0], &byte, 1, 0) == 1 && recv(ends[1], &byte, 1, 0) == 1, "the byte arrives");
    });
    return meter.elapsed_per_operation();
}

/// The server's time is its own process's, and is not counted.
double hiredis(Count size) {
    const support::RedisServer server;
    Meter meter(20 * size);
    std::mutex mutex;
    const auto next = [&] {
        const std::lock_guard guard(mutex);
        return meter.next();
    };
    run_clients(size, [&] {
        redisContext* redis = redisConnect("127.0.0.1", server.port);
        for (long long last = 0; next();) {
            auto* reply = static_cast<redisReply*>(redisCommand(redis, "INCR counter"));
            check(reply != nullptr && std::exchange(last, reply->integer) < reply->integer,
                  "the counter rises");
            freeReplyObject(reply);
        }
        redisFree(redis);
    });
    return meter.cpu_per_operation();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(
        argc, argv, {{"outside_guard", outside_guard}, {"ready_socket", ready_socket}, {"hiredis", hiredis}});
}
