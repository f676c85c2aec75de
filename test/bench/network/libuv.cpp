// The servers on libuv: a timer for each connection, which every read restarts.
#include <uv.h>

#include <array>

#include "network/load.hpp"

namespace bench {
namespace {

constexpr auto timeout = static_cast<std::uint64_t>(std::chrono::milliseconds(read_timeout).count());

struct Client {
    uv_tcp_t tcp;
    uv_timer_t timer;
};

/// libuv's handles begin with their base types.
template <class Base>
Base* as(void* handle) {
    return static_cast<Base*>(handle);
}

void lend_buffer(uv_handle_t* /*handle*/, std::size_t /*size*/, uv_buf_t* lent) {
    static std::array<char, sink_buffer_size> buffer;
    *lent = uv_buf_init(buffer.data(), buffer.size());
}

void drop(Client* client) {
    uv_timer_stop(&client->timer);
    uv_close(as<uv_handle_t>(client), [](uv_handle_t* tcp) {
        uv_close(as<uv_handle_t>(&as<Client>(tcp)->timer),
                 [](uv_handle_t* timer) { delete as<Client>(timer->data); });
    });
}

void restart_timer(Client* client) {
    uv_timer_start(&client->timer, [](uv_timer_t* timer) { drop(as<Client>(timer->data)); }, timeout, 0);
}

template <void (*received)(uv_stream_t*, Count)>
void serve() {
    uv_tcp_t server;
    uv_tcp_init(uv_default_loop(), &server);
    uv_tcp_open(&server, server_socket);
    uv_listen(as<uv_stream_t>(&server), 65535, [](uv_stream_t* listener, int /*status*/) {
        auto* client = new Client;
        uv_tcp_init(listener->loop, &client->tcp);
        uv_timer_init(listener->loop, &client->timer);
        client->timer.data = client;
        check(uv_accept(listener, as<uv_stream_t>(client)) == 0, "a client is accepted");
        ++tally->accepted;
        restart_timer(client);
        uv_read_start(as<uv_stream_t>(client), lend_buffer,
                      [](uv_stream_t* stream, ssize_t size, const uv_buf_t* /*buffer*/) {
                          if (size < 0) drop(as<Client>(stream));
                          if (size <= 0) return;
                          restart_timer(as<Client>(stream));
                          received(stream, size);
                      });
    });
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

void answer(uv_stream_t* stream, Count /*size*/) {
    ++tally->served;
    const uv_buf_t data = uv_buf_init(const_cast<char*>(response.data()), response.size());
    uv_try_write(stream, &data, 1);
}

void sink(uv_stream_t* /*stream*/, Count size) { tally->served += size; }

void echo() {
    uv_udp_t server;
    uv_udp_init(uv_default_loop(), &server);
    uv_udp_open(&server, server_socket);
    uv_udp_recv_start(&server, lend_buffer,
                      [](uv_udp_t* socket, ssize_t size, const uv_buf_t* buffer, const sockaddr* sender,
                         unsigned /*flags*/) {
                          if (sender == nullptr) return;
                          ++tally->served;
                          const uv_buf_t data = uv_buf_init(buffer->base, static_cast<unsigned>(size));
                          uv_udp_try_send(socket, &data, 1, sender);
                      });
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(argc, argv, network_workloads({serve<answer>, serve<sink>, echo}));
}
