// The servers on State Threads: a thread for each connection, and a timeout on every read.
#include <st.h>

#include <array>

#include "network/load.hpp"

namespace bench {
namespace {

constexpr st_utime_t timeout = std::chrono::microseconds(read_timeout).count();

st_netfd_t start() {
    // Debian builds it without epoll, and its select stops at 1,024 descriptors.
    check(st_set_eventsys(ST_EVENTSYS_POLL) == 0 && st_init() == 0, "State Threads starts");
    return st_netfd_open_socket(server_socket);
}

template <std::size_t buffer_size, void (*received)(st_netfd_t, Count)>
void serve() {
    const auto converse = [](void* argument) -> void* {
        auto* client = static_cast<st_netfd_t>(argument);
        std::array<char, buffer_size> buffer;  // NOLINT(*-member-init): reads fill it
        for (ssize_t size = 0; (size = st_read(client, buffer.data(), buffer.size(), timeout)) > 0;)
            received(client, size);
        st_netfd_close(client);
        return nullptr;
    };
    for (st_netfd_t listener = start();; ++tally->accepted) {
        st_netfd_t client = st_accept(listener, nullptr, nullptr, ST_UTIME_NO_TIMEOUT);
        check(client != nullptr && st_thread_create(converse, client, 0, 256 << 10) != nullptr,
              "a client gets a thread");
    }
}

void answer(st_netfd_t client, Count /*size*/) {
    ++tally->served;
    st_write(client, response.data(), response.size(), ST_UTIME_NO_TIMEOUT);
}

void sink(st_netfd_t /*client*/, Count size) { tally->served += size; }

void echo() {
    std::array<char, request_buffer_size> buffer{};
    for (st_netfd_t socket = start();;) {
        sockaddr sender{};
        int sender_bytes = sizeof sender;
        const int size =
            st_recvfrom(socket, buffer.data(), buffer.size(), &sender, &sender_bytes, ST_UTIME_NO_TIMEOUT);
        ++tally->served;
        st_sendto(socket, buffer.data(), size, &sender, sender_bytes, ST_UTIME_NO_TIMEOUT);
    }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(
        argc, argv,
        network_workloads({serve<request_buffer_size, answer>, serve<sink_buffer_size, sink>, echo}));
}
