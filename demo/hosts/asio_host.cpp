// Two routines talk over Asio's sockets, and a timeout cancels a read.

#include <array>
#include <string_view>

#include <fmt/core.h>
#include <asio/local/connect_pair.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/write.hpp>

#include <mayfly/cancel.hpp>
#include <mayfly/hosts/asio.hpp>
#include <mayfly/task.hpp>

using namespace std::chrono_literals;
using mayfly::use_routine;

int main() {
    asio::io_context context;
    mayfly::AsioHost host(context);
    asio::local::stream_protocol::socket client(context);
    asio::local::stream_protocol::socket server(context);
    asio::local::connect_pair(client, server);

    auto speaker = mayfly::spawn(
        [&] { asio::async_write(client, asio::buffer(std::string_view("hello")), use_routine); });
    auto listener = mayfly::spawn([&] {
        std::array<char, 64> bytes{};
        const auto read = [&] { return server.async_read_some(asio::buffer(bytes), use_routine); };
        fmt::print("heard {}\n", std::string_view(bytes.data(), read()));
        try {
            mayfly::with_timeout(100ms, read);
        } catch (const mayfly::TimedOut&) {
            fmt::print("then silence\n");
        }
        host.detach();
    });
    context.run();
    speaker.join();
    listener.join();
}
