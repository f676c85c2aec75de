#pragma once

// An HTTP server that takes as long as it is asked to.

#include <chrono>
#include <string_view>

#include <fmt/core.h>

#include <mayfly/buffered.hpp>
#include <mayfly/tcp.hpp>
#include <mayfly/this_routine.hpp>

#include "flags.hpp"

namespace demo {

/// The N of "GET /N". Throws `std::invalid_argument`.
inline std::chrono::milliseconds delay_asked(std::string_view request) {
    const std::string_view path = request.substr(request.find('/') + 1);
    return std::chrono::milliseconds(number("the path", path.substr(0, path.find(' ')), 0, 3'600'000));
}

/// Answers "GET /N" after N milliseconds.
inline void answer_slowly(mayfly::TcpStream client) {
    mayfly::BufferedReader reader(client);
    const auto request = reader.read_until("\r\n\r\n", 4096);
    if (!request) return;
    const auto delay = delay_asked(*request);
    mayfly::sleep_for(delay);
    client.write_all(fmt::format("HTTP/1.0 200 OK\r\n\r\nslept {} ms", delay.count()));
}

}  // namespace demo
