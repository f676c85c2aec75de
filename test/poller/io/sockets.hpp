#pragma once

#include <sys/socket.h>

#include <array>
#include <concepts>
#include <random>
#include <string>
#include <system_error>

#include <mayfly/mayfly.hpp>

#include "support/catch.hpp"

namespace support {

struct Connection {
    mayfly::TcpStream client;
    mayfly::TcpStream server;
};

inline Connection connection(std::string_view host = "127.0.0.1", const mayfly::SocketOptions& options = {}) {
    auto listener = mayfly::TcpListener::bind(host, 0, options);
    auto client = mayfly::TcpStream::connect(host, listener.port(), options);
    return {.client = std::move(client), .server = listener.accept()};
}

/// Closes with a reset instead of an orderly end.
inline void reset(mayfly::TcpStream& stream) {
    const linger abort{.l_onoff = 1, .l_linger = 0};
    REQUIRE(setsockopt(stream.fd(), SOL_SOCKET, SO_LINGER, &abort, sizeof abort) == 0);
    stream.close();
}

template <mayfly::ReadStream S>
std::string read_some(S& stream) {
    std::array<char, 4096> buffer{};
    return {buffer.data(), stream.read_some(buffer)};
}

template <mayfly::ReadStream S>
std::string read_to_end(S& stream) {
    std::string all;
    for (std::string some; !(some = read_some(stream)).empty();) all += some;
    return all;
}

inline std::string noise(std::size_t size, unsigned seed = 1) {
    std::minstd_rand random(seed);
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
    return bytes;
}

/// Spawns `body`, and lets it run to its first wait.
template <mayfly::Body F>
auto parked(F&& body) {
    mayfly::Event started;
    auto task = mayfly::spawn([&started, body = std::forward<F>(body)]() mutable {
        started.set();
        return body();
    });
    started.wait();
    // On a slow machine it may have yielded for fairness on its way there.
    for (int turn = 0; turn < 100 && task.state() == mayfly::RoutineState::ready; ++turn)
        mayfly::this_routine::yield();
    return task;
}

/// The `std::system_error` that `body` must throw.
template <std::invocable F>
std::system_error error_of(F body) {
    try {
        static_cast<void>(body());
    } catch (const std::system_error& error) {
        return error;
    }
    throw std::logic_error("the call did not fail");
}

/// How often the loop goes round while this routine sleeps. A spin makes it thousands.
inline int turns_in(std::chrono::milliseconds span) {
    int turns = 0;
    auto& loop = mayfly::EventLoop::current();
    const auto hook = loop.on_turn([&] { ++turns; });
    mayfly::sleep_for(span);
    loop.remove(hook);
    return turns;
}

}  // namespace support
