// The kernel's floor: a bare epoll loop, with no timeouts and no state for a connection.
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <concepts>
#include <span>

#include "network/load.hpp"

namespace bench {
namespace {

void watch(int epoll, int fd, std::uint32_t events) {
    epoll_event event{.events = events, .data = {.fd = fd}};
    check(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) == 0, "epoll takes the socket");
}

template <std::invocable<int, int> Ready>
[[noreturn]] void loop(Ready ready) {
    const int epoll = epoll_create1(0);
    watch(epoll, server_socket, EPOLLIN);
    std::array<epoll_event, 512> events{};
    while (true) {
        const int count = epoll_wait(epoll, events.data(), events.size(), -1);
        for (const auto& event : std::span(events).first(static_cast<std::size_t>(std::max(count, 0))))
            ready(epoll, event.data.fd);
    }
}

template <std::invocable<int, Count> Received>
[[noreturn]] void serve(Received received) {
    static std::array<char, sink_buffer_size> buffer;
    loop([&](int epoll, int fd) {
        if (fd == server_socket) {
            watch(epoll, accept4(fd, nullptr, nullptr, SOCK_NONBLOCK), EPOLLIN);
            ++tally->accepted;
        } else if (const ssize_t size = recv(fd, buffer.data(), buffer.size(), 0); size > 0) {
            received(fd, size);
        } else {
            close(fd);
        }
    });
}

void answer() {
    serve([](int fd, Count /*size*/) {
        ++tally->served;
        send(fd, response.data(), response.size(), 0);
    });
}

void sink() {
    serve([](int /*fd*/, Count size) { tally->served += size; });
}

void echo() {
    std::array<char, request_buffer_size> buffer{};
    loop([&](int /*epoll*/, int fd) {
        sockaddr sender{};
        socklen_t length = sizeof sender;
        const ssize_t size = recvfrom(fd, buffer.data(), buffer.size(), 0, &sender, &length);
        ++tally->served;
        sendto(fd, buffer.data(), static_cast<std::size_t>(size), 0, &sender, length);
    });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(argc, argv, network_workloads({answer, sink, echo}, system_call_workloads()));
}
