// The servers on mayfly: a routine for each connection, and a timeout on every read.
#include <malloc.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include <mayfly/mayfly.hpp>

#include "network/load.hpp"

namespace bench {
namespace {

template <std::size_t buffer_size, std::invocable<mayfly::TcpStream&, Count> Received>
[[noreturn]] void serve(Received received) {
    auto listener = mayfly::TcpListener::adopt(mayfly::Descriptor(server_socket));
    mayfly::TaskGroup clients;
    while (true) {
        clients.spawn([&, stream = listener.accept()]() mutable {
            ++tally->accepted;
            std::array<char, buffer_size> buffer;  // NOLINT(*-member-init): reads fill it
            try {
                while (const auto size =
                           mayfly::with_timeout(read_timeout, [&] { return stream.read_some(buffer); }))
                    received(stream, static_cast<Count>(size));
            } catch (const std::system_error&) {  // NOLINT(*-empty-catch): wrk ends with resets
            }
        });
    }
}

void answer() {
    serve<request_buffer_size>([](mayfly::TcpStream& stream, Count /*size*/) {
        ++tally->served;
        stream.write_all(response);
    });
}

void sink() {
    serve<sink_buffer_size>([](mayfly::TcpStream& /*stream*/, Count size) { tally->served += size; });
}

void echo() {
    auto socket = mayfly::UdpSocket::adopt(mayfly::Descriptor(server_socket));
    std::array<char, request_buffer_size> buffer{};
    while (true) {
        const mayfly::Datagram datagram = socket.receive(buffer);
        ++tally->served;
        socket.send_to({buffer.data(), datagram.size}, datagram.sender);
    }
}

Count heap_in_use() {
    const auto heap = mallinfo2();
    return static_cast<Count>(heap.uordblks + heap.hblkhd);
}

/// The heap that a connection and a timed read add to a parked routine, in bytes.
double idle_connection(Count connections) {
    auto listener = mayfly::TcpListener::bind("127.0.0.1", 0);
    const Process clients(
        [connections, port = listener.port()] {
            for (Count i = 0; i < connections; ++i) connect_to(SOCK_STREAM, port);
            pause();
        },
        true);
    mayfly::Semaphore turn(0);
    mayfly::Latch accepted(connections);
    mayfly::TaskGroup group;
    for (Count i = 0; i < connections; ++i) {
        group.spawn([&] {
            turn.acquire();
            auto stream = listener.accept();
            turn.release();
            accepted.count_down();
            std::array<char, 1> byte{};
            mayfly::with_timeout(read_timeout, [&] { return stream.read_some(byte); });
        });
    }
    mayfly::this_routine::yield();
    const Count before = heap_in_use();
    turn.release();
    accepted.wait();
    check(std::cmp_equal(group.size(), connections), "every connection is idle");
    return static_cast<double>(heap_in_use() - before) / static_cast<double>(connections);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    Workloads more = system_call_workloads();
    more.emplace("idle_connection", idle_connection);
    return run_program(argc, argv, network_workloads({answer, sink, echo}, more));
}
