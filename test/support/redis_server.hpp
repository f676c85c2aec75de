#pragma once

#include <string>
#include <system_error>

#include <mayfly/process.hpp>
#include <mayfly/tcp.hpp>
#include <mayfly/this_routine.hpp>

namespace support {

inline int free_port() { return mayfly::TcpListener::bind("127.0.0.1", 0).port(); }

/// Waits until a server that was just started takes connections.
inline void await_port(mayfly::Process& server, int port) {
    while (!server.wait_for(std::chrono::milliseconds(10))) {
        try {
            mayfly::TcpStream::connect("127.0.0.1", port).close();
            return;
        } catch (const std::system_error&) {
            continue;
        }
    }
    throw std::runtime_error("the server ended before it listened");
}

/// A redis-server of its own on a free loopback port, which saves nothing.
struct RedisServer {
    RedisServer() { await_port(process, port); }

    int port = free_port();
    mayfly::Process process{
        {"redis-server", "--bind", "127.0.0.1", "--port", std::to_string(port), "--save", ""},
        {.out = mayfly::Stdio::null}};
};

}  // namespace support
