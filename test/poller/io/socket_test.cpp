#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <filesystem>
#include <set>
#include <vector>

#include "sockets.hpp"

using namespace mayfly;
using namespace support;
using namespace std::string_literals;

namespace {

/// Containers often have no IPv6 loopback address; a mapped address still takes an IPv6 socket.
std::string ipv6_loopback() {
    try {
        return UdpSocket::bind("::1", 0).local_address().host();
    } catch (const std::system_error&) {
        return "::ffff:127.0.0.1";
    }
}

/// A TCP port that refuses connections, and that nobody else can take meanwhile.
struct ClosedPort {
    Connection ends = connection();
    Address address = ends.client.local_address();
};

}  // namespace

TEST_CASE("addresses print as they parse, and bad ones are refused by name") {
    CHECK(Address().to_string() == "0.0.0.0:0");
    CHECK(Address::ip("127.0.0.1", 65535).to_string() == "127.0.0.1:65535");
    CHECK(Address::ip("0:0::1", 80).to_string() == "[::1]:80");
    CHECK(Address::ip("fe80::1%lo", 80) == Address::ip("fe80::1%1", 80));
    CHECK(Address::ip("::1", 80) != Address::ip("::1", 81));
    CHECK(Address::local("/run/a\nb").to_string() == R"("/run/a\nb")");
    CHECK(resolve("::1", 7) == std::vector{Address::ip("::1", 7)});
    for (const auto& host : {""s, "localhost"s, "1.2.3"s, "1.2.3.256"s, "::1%"s, "[::1]"s, "127.0.0.1\0x"s})
        CHECK_THROWS_AS(Address::ip(host, 1), std::invalid_argument);
    for (const auto& host : {""s, "localhost:80"s, "[::1]"s, "localhost\0x"s, std::string(2000, 'a')})
        CHECK_THROWS_AS(TcpStream::connect(host, 1), std::invalid_argument);
    for (const auto& path : {""s, "a\0b"s, std::string(108, 'a')})
        CHECK_THROWS_AS(UnixListener::bind(path), std::invalid_argument);
    CHECK_THROWS_WITH(TcpListener::bind("127.0.0.1", 65536), contains("port 65536"));
    CHECK_THROWS_WITH(TcpStream::connect("127.0.0.1", -1), contains("port -1"));
    CHECK_THROWS_WITH(TcpStream::connect(Address::local("path")), contains("no address for TCP"));
    CHECK_THROWS_AS(TcpStream().write_all("x"), UsageError);
}

TEST_CASE("TCP carries a request and, after a half-close, its answer") {
    auto [client, server] = connection(GENERATE("127.0.0.1"s, "localhost"s, ipv6_loopback()));
    CHECK(client.local_address() == server.peer_address());
    CHECK(client.peer_address() == server.local_address());
    CHECK((fcntl(client.fd(), F_GETFD) & fcntl(server.fd(), F_GETFD) & FD_CLOEXEC) != 0);
    client.write_all("question");
    client.shutdown_write();
    CHECK(read_to_end(server) == "question");
    server.write_all("answer");
    server.close();
    CHECK(read_to_end(client) == "answer");
}

TEST_CASE("data and the end of the stream that share one edge are both seen") {
    auto ends = connection();
    auto reader = parked([&] { return read_to_end(ends.server); });
    ends.client.write_all("last words");
    ends.client.close();
    CHECK(reader.join() == "last words");
}

TEST_CASE("a read that urgent data cuts short does not hide the rest") {
    auto ends = connection();

    auto reader = parked([&] { return BufferedReader(ends.server).read_line(80); });
    ends.client.write_all("before");
    REQUIRE(send(ends.client.fd(), "!", 1, MSG_OOB) == 1);
    ends.client.write_all("after\n");
    CHECK(reader.join() == "beforeafter");
}

TEST_CASE("a Unix read that descriptors or credentials cut short does not hide the rest") {
    auto ends = UnixStream::pair();
    // A reader that is served first, and fills its buffer, changes how the next one reads.
    const bool has_rival = GENERATE(false, true);
    std::array<char, 1> byte{};
    const auto rival = parked([&] { return has_rival ? ends.first.read_some(byte) : 0; });
    auto reading = parked([&] { return read_some(ends.first); });
    if (has_rival) ends.second.write_all("x");
    if (GENERATE(false, true)) {
        alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};  // passes descriptor 0
        std::string text = "one";
        iovec piece{text.data(), text.size()};
        const msghdr message{nullptr, 0, &piece, 1, control.data(), control.size(), 0};
        *CMSG_FIRSTHDR(&message) = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        REQUIRE(sendmsg(ends.second.fd(), &message, 0) == 3);
    } else {
        ends.second.write_all("one");
        const int on = 1;
        REQUIRE(setsockopt(ends.first.fd(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0);
    }
    REQUIRE(write(ends.second.fd(), "two", 3) == 3);
    std::string all = reading.join();
    if (all == "one") all += with_timeout(10s, [&] { return read_some(ends.first); });
    CHECK(all == "onetwo");
}

TEST_CASE("one routine reads while another writes, 64 MB each way") {
    constexpr int rounds = 64;
    const std::string block = noise(1'000'003);
    auto ends = connection();
    int intact = 0;
    scope([&](Scope& s) {
        for (TcpStream* stream : {&ends.client, &ends.server}) {
            s.spawn([&, stream] {
                for (int i = 0; i < rounds; ++i) stream->write_all(block);
            });
            s.spawn([&, stream] {
                std::string got(block.size(), '\0');
                for (int i = 0; i < rounds; ++i) {
                    stream->read_exact(got);
                    intact += static_cast<int>(got == block);
                }
            });
        }
    });
    CHECK(intact == 2 * rounds);
}

TEST_CASE("calls of several steps carry on after any number of timeouts without losing a byte") {
    const std::string data = noise(400'000);
    std::vector<std::string_view> pieces(100);  // a whole batch of empty ones comes first
    for (std::size_t at = 0; at < data.size(); at += pieces.back().size())
        pieces.push_back(std::string_view(data).substr(at, pieces.size() % 700));
    const bool vectored = GENERATE(false, true);
    auto ends = UnixStream::pair();
    ends.first.set_option(SOL_SOCKET, SO_SNDBUF, 16384);

    std::string got(data.size(), '\0');
    std::size_t written = 0;
    std::size_t read = 0;
    int timeouts = 0;
    auto patience = 200us;
    const auto try_to = [&](auto step) {
        try {
            with_timeout(patience, step);
        } catch (const TimedOut&) {
            ++timeouts;
        }
    };
    while (read < got.size()) {
        const std::size_t before = written + read;
        try_to(
            [&] { vectored ? ends.first.write_all(pieces, written) : ends.first.write_all(data, written); });
        try_to([&] { ends.second.read_exact(got, read); });
        if (written + read == before) patience *= 2;  // a slow machine times out before the first step
    }
    CHECK(timeouts > 2);
    CHECK((got == data));
    CHECK_THROWS_AS(ends.first.write_all(pieces, ++written), UsageError);
}

TEST_CASE("read_exact says how far it got when the stream ends") {
    auto [client, server] = connection();
    client.write_all("abc");
    client.close();
    std::array<char, 8> buffer{};
    std::size_t done = 0;
    CHECK_THROWS_WITH(server.read_exact(buffer, done),
                      contains(server.peer_address().to_string() + ": it ended after 3 of 8 bytes"));
    CHECK(std::string_view(buffer.data(), done) == "abc");
}

TEST_CASE("a peer that resets is an error that names it, and never SIGPIPE") {
    auto ends = connection();
    const std::string peer = ends.client.local_address().to_string();
    auto reader = parked([&] { return read_some(ends.server); });
    reset(ends.client);
    const auto reading = error_of([&] { return reader.join(); });
    CHECK(reading.code() == std::errc::connection_reset);
    CHECK_THAT(reading.what(), contains("cannot read from " + peer));
    const auto writing = error_of([&] { ends.server.write_all("x"); });
    CHECK(writing.code() == std::errc::broken_pipe);
    CHECK_THAT(writing.what(), contains("cannot write to " + peer));
    const std::array<std::string_view, 2> pieces{"x", "y"};
    CHECK(error_of([&] { ends.server.write_all(pieces); }).code() == std::errc::broken_pipe);
}

TEST_CASE("a stream may be moved while a routine waits on it") {
    auto ends = connection();
    auto reader = parked([&] { return read_some(ends.server); });
    const TcpStream moved = std::move(ends.server);
    ends.client.write_all("found");
    CHECK(reader.join() == "found");
}

TEST_CASE("connect passes over addresses that refuse or stay silent, and its error names them all") {
    const ClosedPort first;
    const ClosedPort second;
    const auto error =
        error_of([&] { return TcpStream::connect(std::array{first.address, second.address}); });
    CHECK(error.code() == std::errc::connection_refused);
    CHECK_THAT(error.what(), contains("cannot connect to " + first.address.to_string()) &&
                                 contains(" or " + second.address.to_string()));

    // A listener whose queue is full drops further handshakes.
    const auto silent = TcpListener::bind("127.0.0.1", 0, {.backlog = 0});
    const auto filler = TcpStream::connect(silent.local_address());
    wait_readable(silent.fd());
    CHECK_THROWS_AS(with_timeout(5ms, [&] { return TcpStream::connect(silent.local_address()); }), TimedOut);
    const auto open = TcpListener::bind("127.0.0.1", 0);
    const auto stream =
        TcpStream::connect(std::array{first.address, silent.local_address(), open.local_address()});
    CHECK(stream.peer_address() == open.local_address());
}

TEST_CASE("a port that is taken is an error, unless both listeners share it") {
    const auto alone = TcpListener::bind("127.0.0.1", 0);
    const auto error = error_of([&] { return TcpListener::bind("127.0.0.1", alone.port()); });
    CHECK(error.code() == std::errc::address_in_use);
    CHECK_THAT(error.what(), contains("cannot bind " + alone.local_address().to_string()));

    auto left = TcpListener::bind("127.0.0.1", 0, {.reuse_port = true});
    auto right = TcpListener::bind("127.0.0.1", left.port(), {.reuse_port = true});
    std::set<std::size_t> served;
    for (int i = 0; i < 200 && served.size() < 2; ++i) {
        const auto client = TcpStream::connect(left.local_address());
        served.insert(select(on_readable(left, [&] { left.accept().close(); }),
                             on_readable(right, [&] { right.accept().close(); })));
    }
    CHECK(served.size() == 2);
}

TEST_CASE("options reach both ends of a connection") {
    CHECK(connection().server.option(IPPROTO_TCP, TCP_NODELAY) == 1);
    auto ends = connection("127.0.0.1", {.no_delay = false, .keep_alive = true, .send_buffer = 20'000});
    for (const TcpStream* stream : {&ends.client, &ends.server}) {
        CHECK(stream->option(IPPROTO_TCP, TCP_NODELAY) == 0);
        CHECK(stream->option(SOL_SOCKET, SO_KEEPALIVE) == 1);
        CHECK(stream->option(SOL_SOCKET, SO_SNDBUF) == 40'000);  // the kernel doubles it
    }
    CHECK_THROWS_WITH(ends.client.set_option(IPPROTO_TCP, TCP_KEEPIDLE, -1),
                      contains("cannot set an option of"));
}

TEST_CASE("a released socket can be adopted, even if it blocks, but only as what it is") {
    const auto blocking = [](Descriptor socket) {
        REQUIRE(fcntl(socket.get(), F_SETFL, 0) == 0);
        return socket;
    };
    auto listener = TcpListener::adopt(blocking(TcpListener::bind("127.0.0.1", 0).release()));
    auto accepting = parked([&] { return listener.accept(); });
    auto client = TcpStream::connect("127.0.0.1", listener.port());
    auto server = accepting.join();
    auto early = parked([&] { return read_some(server); });
    auto adopted = TcpStream::adopt(blocking(server.release()));
    CHECK_FALSE(server.is_open());
    CHECK(error_of([&] { return early.join(); }).code() == std::errc::bad_file_descriptor);
    auto reader = parked([&] { return read_some(adopted); });
    client.write_all("adopted");
    CHECK(reader.join() == "adopted");
    CHECK(adopted.peer_address() == client.local_address());

    CHECK_THROWS_WITH(TcpStream::adopt(listener.release()), contains("not a TCP socket"));
    CHECK_THROWS_WITH(UdpSocket::adopt(client.release()), contains("not a UDP socket"));
    CHECK(error_of([] { return UnixStream::adopt(make_pipe().reader.release()); }).code() ==
          std::errc::not_a_socket);
}

TEST_CASE("UDP keeps each datagram whole, and tells its sender and whether it fitted") {
    const std::string host = GENERATE("127.0.0.1"s, ipv6_loopback());
    auto left = UdpSocket::bind(Address::ip(host, 0));
    auto right = UdpSocket::adopt(UdpSocket::bind(host, 0).release());
    std::array<char, 4> buffer{};
    auto receiver = parked([&] { return right.receive(buffer); });
    for (const auto* text : {"one", "", "too long"}) left.send_to(text, right.local_address());
    const Datagram one = receiver.join();
    CHECK(std::string_view(buffer.data(), one.size) == "one");
    CHECK(one.sender == left.local_address());
    CHECK_FALSE(one.truncated);
    CHECK(right.receive(buffer).size == 0);
    const Datagram cut = right.receive(buffer);
    CHECK((cut.size == 4 && cut.truncated));

    const Address peer = right.local_address();
    CHECK_THROWS_WITH(left.send_to(std::string(70'000, 'x'), peer),
                      contains("cannot send to " + peer.to_string()));
    // Connected elsewhere, it keeps its port but refuses this sender.
    right.connect(peer);
    left.connect(peer);
    left.send("anybody?");
    const auto error = error_of([&] { return left.receive(buffer); });
    CHECK(error.code() == std::errc::connection_refused);
    CHECK_THAT(error.what(), contains(peer.to_string()));
}

TEST_CASE("Unix sockets connect by path or abstract name, and wait out a full backlog") {
    const std::string name = "mayfly-test-" + std::to_string(getpid());
    const std::string path =
        GENERATE(false, true) ? '\0' + name : (std::filesystem::temp_directory_path() / name).string();
    CHECK_THAT(error_of([&] { return UnixStream::connect(path); }).what(), contains(name));
    auto listener = UnixListener::adopt(UnixListener::bind(path, {.backlog = 0}).release());
    CHECK(listener.local_address() == Address::local(path));
    auto first = UnixStream::connect(path);
    auto second = parked([&] { return UnixStream::connect(path); });
    sleep_for(3ms);
    CHECK_FALSE(second.done());

    auto server = listener.accept();
    CHECK(second.join().peer_address() == Address::local(path));
    CHECK(server.peer_address().host().empty());
    first.write_all("hello");
    first.close();
    CHECK(read_to_end(server) == "hello");
    CHECK_THAT(error_of([&] { server.write_all("x"); }).what(), contains(name) && contains("Broken pipe"));
    unlink(path.c_str());
}
