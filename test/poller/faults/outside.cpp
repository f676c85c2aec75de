// Scenarios that reach beyond the loop: descriptors, threads and processes.

#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "scenario.hpp"
#include "support/actions.hpp"

using namespace mayfly;
using namespace sweep;

/// A name server that asks nobody: every name is the loopback address.
// NOLINTNEXTLINE(*-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" int getaddrinfo(const char* /*host*/, const char* port, const addrinfo* hints, addrinfo** answer) {
    if (support::fails({EMFILE})) return EAI_SYSTEM;
    return support::original<getaddrinfo>()("127.0.0.1", port, hints, answer);
}

namespace {

/// Every byte must arrive once, whichever step fails.
void exchange(DescriptorStream& from, DescriptorStream& to) {
    auto reader = spawn([&] {
        BufferedReader lines(to, 16);
        for (int line = 0; line < 2; ++line)
            expect(insist([&] { return lines.read_line(100); }) == long_text);
    });
    this_routine::yield();
    std::size_t done = 0;
    insist([&] { from.write_all(std::array<std::string_view, 2>{long_text, "\n"}, done); });
    BufferedWriter writer(from, 16);
    for (const std::string_view piece : {long_text, {"\n"}}) insist([&] { writer.write_all(piece); });
    insist([&] { writer.flush(); });
    reader.join();
}

const Scenario tcp("tcp", [] {
    auto listener = TcpListener::adopt(TcpListener::bind("127.0.0.1", 0).release());
    auto accepting = spawn([&] { return listener.accept(); });
    this_routine::yield();
    if (accepting.done()) static_cast<void>(accepting.join());
    auto client = TcpStream::connect("127.0.0.1", listener.port(), {.keep_alive = true});
    auto server = accepting.join();
    expect(server.peer_address() == client.local_address());
    exchange(client, server);
    client.shutdown_write();
    std::array<char, 1> rest{};
    expect(insist([&] { return server.read_some(rest); }) == 0);
});

const Scenario names("names", [] {
    expect(insist([] { return resolve("any.test", 80); }) == std::vector{Address::ip("127.0.0.1", 80)});
    expect(lookup_category().message(EAI_NONAME) == gai_strerror(EAI_NONAME));
    expect(Address::ip("fe80::1%lo", 80).to_string() == "[fe80::1%1]:80");
});

const Scenario udp("udp", [] {
    auto receiver = UdpSocket::bind("127.0.0.1", 0);
    auto sender = UdpSocket::bind("127.0.0.1", 0);
    auto receiving = spawn([&] {
        std::array<char, 2> buffer{};
        for (const char expected : {'a', 'b'})
            expect(insist([&] { return receiver.receive(buffer); }).size == 1 && buffer[0] == expected);
    });
    this_routine::yield();
    insist([&] { sender.send_to("a", receiver.local_address()); });
    insist([&] { sender.connect(receiver.local_address()), sender.send("b"); });
    receiving.join();
});

const Scenario unix_sockets("unix_sockets", [] {
    unlink(scratch_path());
    auto listener = UnixListener::bind(scratch_path());
    auto client = UnixStream::connect(scratch_path());
    auto server = listener.accept();
    exchange(client, server);
    expect(UnixStream::pair().first.option(SOL_SOCKET, SO_TYPE) == SOCK_STREAM);
});

const Scenario pipes("pipes", [] {
    auto pipe = make_pipe();
    exchange(pipe.writer, pipe.reader);
    expect(standard_input().is_open());
});

const Scenario borrowed_descriptors("borrowed_descriptors", [] {
    auto [near, far] = UnixStream::pair();
    const int fd = near.fd();
    auto hangup =
        spawn([&] { insist([&] { select(on_hangup(fd, [] {}), on_timeout(1h, [] { expect(false); })); }); });
    auto readable = spawn([&] { insist([&] { wait_readable(fd); }); });
    support::settle();
    far.write_all("x");
    readable.join();
    expect(!hangup.done());
    far.close();
    hangup.join();
});

const Scenario files("files", [] {
    write_file(scratch_path(), "one ");
    File file(scratch_path(), File::Mode::update);
    insist([&] { file.write_at(4, "two"), file.sync(); });
    std::array<char, 4> word{};  // past the end, so that a worker reads too
    expect(insist([&] { return file.read_at(4, word); }) == 3 && file.size() == 7);
    file.close();
    expect(read_file(scratch_path()) == "one two");
});

const Scenario file_as_stream("file_as_stream", [] {
    Descriptor file;
    {
        const support::Spared unseen;
        file = Descriptor(open(scratch_path(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    }
    PipeStream stream(std::move(file));
    insist([&] { stream.write_all("x"); });
    lseek(stream.fd(), 0, SEEK_SET);
    std::array<char, 2> buffer{};
    expect(insist([&] { return stream.read_some(buffer); }) == 1);
});

const Scenario offloads("offloads", [] {
    expect(insist([] { return offload([] { return std::string(long_text); }); }) == long_text);
    expect_thrown<TimedOut>([] {
        with_timeout(100us, [] {
            offload([](const std::stop_token& stop) {
                while (!stop.stop_requested()) std::this_thread::yield();
                throw Cancelled();
            });
        });
    });
    // Its handlers must be there once, however many tries it took to register them.
    end_fault();
    const pid_t child = fork();
    if (child == 0) _exit(0);
    expect(waitpid(child, nullptr, 0) == child);
});

const Scenario posts("posts", [] {
    const LoopHandle loop = EventLoop::current().handle();
    int next = 0;
    Latch all(3);
    offload([&] {
        for (int post = 0; post < 3; ++post) {
            const auto call = [&, post] { expect(next++ == post), all.count_down(); };
            expect(insist([&] { return loop.post(call); }));
        }
    });
    all.wait();
});

const Scenario thread_channel("thread_channel", [] {
    const ThreadChannel<int> channel(1);
    auto sender = spawn([&] {
        const support::OnExit closing([&] { channel.close(); });
        offload([&] {
            for (int value = 0; value < 3; ++value) channel.send(value);
            expect(ThreadChannel<int>().receive_for(10us).status == ChannelStatus::not_ready);
        });
    });
    sleep_for(1ms);
    const support::OnExit closing([&] { channel.close(); });
    int next = 0;
    while (const auto received = insist([&] { return channel.receive_for(1h); }))
        expect(received.value == next++);
    sender.join();
    expect(next == 3);
});

/// Has another thread make `call` with the completion of a wait.
template <std::invocable<const Completion<int>&> Call>
int complete_elsewhere(Call call) {
    std::jthread thread;
    const auto start = [&](Completion<int> done) {
        const support::Spared unseen;
        thread = std::jthread([call, done = std::move(done)] { call(done); });
    };
    return wait_for_callback<int>(start, CalledFrom::any_thread);
}

const Scenario callbacks("callbacks", [] {
    expect(complete_elsewhere([](const auto& done) { done(7); }) == 7);
    expect_thrown<BrokenWait>([] { complete_elsewhere([](const auto&) {}); });
});

const Scenario signals("signals", [] {
    SignalSet set{SIGUSR2};
    const auto raising = spawn([] { std::raise(SIGUSR2); });
    expect(insist([&] { return set.wait_for(1h); }) == SIGUSR2);
});

const Scenario child_to_its_end("child_to_its_end", [] {
    ProcessOptions options;
    options.err = Stdio::merged;
    options.directory = "/";
    const auto result = run_process({"cat"}, long_text, options);
    expect(result.status.success() && result.out == long_text);
});

const Scenario child_left_running("child_left_running", [] {
    Process child({"sleep", "1000"}, {.in = Stdio::null});
    expect(!child.wait_for(10us));
});

const Scenario host_loop("host_loop", [] {
    EventLoop& loop = EventLoop::current();
    const HostLink link;
    int turns = 0;
    const TurnHook hook = loop.on_turn([&] { ++turns; });
    const support::OnExit removing([&] { loop.remove(hook); });
    auto task = spawn([] { sleep_for(100us); });
    while (!task.done() || turns == 0) {
        {
            const support::Spared unseen;
            pollfd query{.fd = loop.fd(), .events = POLLIN, .revents = 0};
            expect(poll(&query, 1, -1) == 1);
        }
        loop.dispatch();
    }
    task.join();
});

}  // namespace
