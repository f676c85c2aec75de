#include <array>
#include <string_view>

#include <mayfly/task.hpp>

#include "drivers/either_asio.hpp"
#include "support/catch.hpp"
#include "support/fresh_thread.hpp"

using namespace mayfly;

namespace {

struct Sockets {
    Sockets() { asio::local::connect_pair(near, far); }

    Task<std::size_t> start_reading() {
        auto task = spawn([this] { return near.async_read_some(asio::buffer(bytes), use_routine); });
        context.poll();
        return task;
    }

    std::size_t finish(Task<std::size_t>& task) {
        while (!task.done()) context.run_one();
        return task.join();
    }

    std::size_t read() {
        auto task = start_reading();
        return finish(task);
    }

    void send(std::string_view text) { far.write_some(asio::buffer(text)); }

    asio::io_context context;
    Adapter adapter{context};
    asio::local::stream_protocol::socket near{context};
    asio::local::stream_protocol::socket far{context};
    std::array<char, 4> bytes{};
};

}  // namespace

TEST_CASE_METHOD(Sockets, "the token returns an operation's result") {
    auto reader = spawn([&] { return asio::async_read(near, asio::buffer(bytes), use_routine); });
    send("pi");
    context.poll();
    send("ng");
    CHECK(finish(reader) == 4);
    CHECK(std::string_view(bytes.data(), 4) == "ping");
}

TEST_CASE_METHOD(Sockets, "the token throws an operation's error") {
    far.close();
    CHECK_THROWS_WITH(read(), contains("End of file"));
}

TEST_CASE_METHOD(Sockets, "a cancel stops the operation, so later bytes go to the next reader") {
    auto reader = start_reading();
    SECTION("by cancel()") {
        reader.cancel();
        CHECK_THROWS_AS(finish(reader), TaskCancelled);
    }
    SECTION("by dropping the task while the host stands still") { reader = {}; }
    send("abc");
    context.poll();
    CHECK(read() == 3);
}

TEST_CASE_METHOD(Sockets, "bytes that were read before a cancel are not lost") {
    send("abc");
    // Asio reads at once and queues the handler; the cancel comes in the same dispatch.
    auto reader = spawn([&] { return near.async_read_some(asio::buffer(bytes), use_routine); });
    const auto canceller = spawn([&] { reader.cancel(); });
    while (!reader.done()) context.run_one();
    CHECK(reader.join() == 3);
}

TEST_CASE_METHOD(Sockets, "running the context on another thread is refused, and loses nothing") {
    auto task = spawn([] { return std::size_t{1}; });
    CHECK_THROWS_AS(support::on_fresh_thread([&] { context.run(); }), UsageError);
    CHECK(finish(task) == 1);
}
