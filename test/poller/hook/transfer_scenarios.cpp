#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <csignal>
#include <filesystem>

#include "stage.hpp"

namespace hook_test {
namespace {

constexpr timeval briefly{.tv_sec = 0, .tv_usec = 5000};

/// More than any socket or pipe holds, with a period that no buffer size shares.
std::string& bulk() {
    static std::string data = [] {
        std::string bytes(std::size_t{3} << 20, '\0');
        for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 251);
        return bytes;
    }();
    return data;
}

std::string drain(int fd, std::size_t size) {
    std::string data(size, '\0');
    for (std::size_t done = 0; done < size;) {
        const ssize_t count = read(fd, &data[done], size - done);
        if (count <= 0) break;
        done += static_cast<std::size_t>(count);
    }
    return data;
}

void note_partial(Stage& stage, ssize_t count) {
    stage.say(count > 0 && count < std::ssize(bulk()) ? "partial" : "not partial");
}

void stream_both_ways(Stage& stage, int reader, int writer) {
    stage.during([&] { stage.read(reader); }, [&] { put(writer, "late"); });
    std::string arrived;
    const std::array<iovec, 3> pieces{
        {{bulk().data(), 1'000'001}, {nullptr, 0}, {&bulk()[1'000'001], bulk().size() - 1'000'001}}};
    stage.during(
        [&] {
            stage.note(write(writer, bulk().data(), bulk().size()));
            stage.note(writev(writer, pieces.data(), pieces.size()));
        },
        [&] { arrived = drain(reader, 2 * bulk().size()); });
    stage.say(arrived == bulk() + bulk() ? "intact" : "garbled");
    stage.note_flags(reader);
    stage.note_flags(writer);
}

template <Ends (*make)()>
void stream(Stage& stage) {
    auto [near, far] = make();
    stream_both_ways(stage, near, far);
    stage.during([&] { stage.read(near); }, [&] { far.close(); });
}

Ends fifo_pair() {
    const auto path = std::filesystem::temp_directory_path() / fmt::format("mayfly-fifo-{}", getpid());
    mkfifo(path.c_str(), 0600);
    Ends ends{Fd(open(path.c_str(), O_RDONLY | O_NONBLOCK)), Fd(open(path.c_str(), O_WRONLY))};
    fcntl(ends.near, F_SETFL, 0);
    std::filesystem::remove(path);
    return ends;
}

void terminal(Stage& stage) {
    auto [slave, master] = terminal_pair();
    stage.during([&] { stage.read(slave); }, [&] { stage.note_flags(slave), put(master, "k"); });
    stage.during([&] { stage.note(write(slave, bulk().data(), 200'000)); }, [&] { drain(master, 200'000); });
    for (const cc_t tenths : {0, 1}) {
        set_timing(slave, 0, tenths);
        stage.read(slave);
    }
    stage.during([&] { stage.read(master); }, [] { usleep(120'000); }, [&] { put(slave, "patient"); });
}

void event_counter(Stage& stage) {
    const Fd counter(eventfd(0, 0));
    stage.during([&] { stage.note(read(counter, stage.buffer.data(), stage.buffer.size())); },
                 [&] { eventfd_write(counter, 1); });
}

void regular_file(Stage& stage) {
    const Fd file(memfd_create("file", 0));
    stage.note(write(file, bulk().data(), bulk().size()));
    stage.read(file);
    lseek(file, 0, SEEK_SET);
    std::string back(bulk().size(), '\0');
    stage.note(read(file, back.data(), back.size()));
    stage.note(read(Fd(open("/dev/zero", O_RDONLY)), back.data(), back.size()));
}

template <Ends (*make)()>
void wait_all(Stage& stage) {
    auto [near, far] = make();
    stage.during([&] { stage.recv(near, 6, MSG_WAITALL); }, [&] { put(far, "ab"); }, [&] { put(far, "cd"); },
                 [&] { put(far, "efg"); });
    std::array<iovec, 2> pieces{{{stage.buffer.data(), 2}, {&stage.buffer[2], 9}}};
    msghdr message{};
    message.msg_iov = pieces.data();
    message.msg_iovlen = pieces.size();
    stage.during([&] { stage.note_text(recvmsg(near, &message, MSG_WAITALL)); }, [&] { put(far, "hi"); },
                 [&] { far.close(); });
    stage.note(static_cast<long>(message.msg_iovlen + pieces[0].iov_len));
}

void peek_all(Stage& stage) {
    auto [near, far] = tcp_pair();
    stage.during([&] { stage.recv(near, 4, MSG_WAITALL | MSG_PEEK); }, [&] { put(far, "ab"); },
                 [&] { put(far, "cd"); });
    stage.during([&] { stage.recv(near, 9, MSG_WAITALL | MSG_PEEK); }, [&] { far.close(); });
    stage.read(near);
}

void reset_after_some(Stage& stage) {
    auto [near, far] = tcp_pair();
    set_option(far, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
    stage.during([&] { stage.recv(near, 9, MSG_WAITALL); }, [&] { put(far, "ab"); }, [&] { far.close(); });
    stage.read(near);
}

void datagrams(Stage& stage) {
    Bound receiver(AF_INET, SOCK_DGRAM);
    Bound sender(AF_INET, SOCK_DGRAM);
    const auto post = [&](std::string_view text) {
        sendto(sender.fd, text.data(), text.size(), 0, receiver.address(), receiver.size);
    };
    sockaddr_storage from{};
    socklen_t size = sizeof from;
    stage.during(
        [&] {
            stage.note_text(recvfrom(receiver.fd, stage.buffer.data(), 9, MSG_WAITALL,
                                     reinterpret_cast<sockaddr*>(&from), &size));
        },
        [&] { post("one"); });
    stage.say(size == sender.size && std::memcmp(&from, sender.address(), size) == 0 ? "named" : "unnamed");
    post("kept");
    const iovec empty{stage.buffer.data(), 0};
    stage.note(read(receiver.fd, stage.buffer.data(), 0));
    stage.note(readv(receiver.fd, &empty, 1));
    stage.note(recv(receiver.fd, stage.buffer.data(), 1, MSG_TRUNC));
    stage.during([&] { stage.read(receiver.fd); }, [&] { post(""); });
}

void batches(Stage& stage) {
    auto [near, far] = unix_pair(SOCK_DGRAM);
    iovec piece{stage.buffer.data(), 3};
    std::array<mmsghdr, 2> batch{};
    for (mmsghdr& each : batch) each.msg_hdr.msg_iov = &piece, each.msg_hdr.msg_iovlen = 1;
    stage.during([&] { stage.note(recvmmsg(near, batch.data(), 2, 0, nullptr)); }, [&] { put(far, "a"); },
                 [&] { put(far, "bc"); });
    stage.note(batch[1].msg_len);
    stage.during([&] { stage.note(recvmmsg(near, batch.data(), 2, MSG_WAITFORONE, nullptr)); },
                 [&] { put(far, "a"); });
    std::size_t queued = 0;
    while (send(near, "x", 1, MSG_DONTWAIT) == 1) ++queued;
    stage.during([&] { stage.note(sendmmsg(near, batch.data(), 2, 0)); }, [&] { drain(far, queued + 6); });
}

void full_receiver(Stage& stage) {
    Bound receiver(AF_UNIX, SOCK_DGRAM);
    const Fd sender(socket(AF_UNIX, SOCK_DGRAM, 0));
    const auto post = [&](int flags) {
        return sendto(sender, "x", 1, flags, receiver.address(), receiver.size);
    };
    std::size_t queued = 0;
    while (post(MSG_DONTWAIT) == 1) ++queued;
    stage.during([&] { stage.note(post(0)); }, [&] { drain(receiver.fd, queued); });
}

void passed_descriptor(Stage& stage) {
    auto [near, far] = unix_pair();
    struct Message : msghdr {
        explicit Message(std::string& data) : msghdr{}, piece{data.data(), data.size()} {
            msg_iov = &piece, msg_iovlen = 1, msg_control = control.data(), msg_controllen = control.size();
        }
        iovec piece;
        alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    };
    const Message sent(bulk());
    *CMSG_FIRSTHDR(&sent) = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    long descriptors = 0;
    const auto receive_all = [&] {
        for (std::size_t left = bulk().size(); left != 0;) {
            std::string room(left, '\0');
            Message got(room);
            left -= static_cast<std::size_t>(recvmsg(far, &got, MSG_WAITALL));
            if (got.msg_controllen != 0)
                ++descriptors, close(*reinterpret_cast<int*>(CMSG_DATA(CMSG_FIRSTHDR(&got))));
        }
    };
    *reinterpret_cast<int*>(CMSG_DATA(CMSG_FIRSTHDR(&sent))) = near;
    stage.during([&] { stage.note(sendmsg(near, &sent, 0)); }, receive_all);
    stage.note(descriptors);
}

template <Ends (*make)()>
void nonblocking(Stage& stage) {
    auto [near, far] = make();
    for (const int fd : {near.get(), far.get()}) fcntl(fd, F_SETFL, O_NONBLOCK);
    stage.read(near);
    note_partial(stage, write(far, bulk().data(), bulk().size()));
    stage.note(write(far, bulk().data(), bulk().size()));
    stage.note_flags(near);
}

void dont_wait(Stage& stage) {
    auto [near, far] = unix_pair();
    stage.recv(near, 9, MSG_DONTWAIT);
    put(far, "ab");
    stage.recv(near, 9, MSG_DONTWAIT | MSG_WAITALL);
    note_partial(stage, send(near, bulk().data(), bulk().size(), MSG_DONTWAIT));
}

void timeouts(Stage& stage) {
    auto [near, far] = unix_pair();
    set_option(near, SO_RCVTIMEO, briefly);
    set_option(near, SO_SNDTIMEO, briefly);
    stage.read(near);
    put(far, "ab");
    stage.recv(near, 9, MSG_WAITALL);
    note_partial(stage, write(near, bulk().data(), bulk().size()));
    stage.note(write(near, "x", 1));
    set_option(near, SO_RCVTIMEO, timeval{});
    stage.during([&] { stage.read(near); }, [] { usleep(20'000); }, [&] { put(far, "patient"); });
}

void peer_gone(Stage& stage) {
    static volatile std::sig_atomic_t sigpipes = 0;
    sigpipes = 0;
    std::signal(SIGPIPE, [](int) { sigpipes = sigpipes + 1; });
    for (const auto make : {unix_stream, pipe_pair}) {
        auto [near, far] = make();
        stage.during([&] { note_partial(stage, write(far, bulk().data(), bulk().size())); },
                     [&] { drain(near, 1), near.close(); });
        stage.note(write(far, "x", 1));
        stage.note(sigpipes);
    }
    std::signal(SIGPIPE, SIG_DFL);
}

void bad_arguments(Stage& stage) {
    auto [reader, writer] = pipe_pair();
    const volatile int too_few = -1;
    const iovec piece{stage.buffer.data(), 1};
    stage.read(-1);
    stage.read(writer);
    stage.recv(reader, 1, 0);
    stage.note(readv(unix_pair().near, &piece, too_few));
    stage.read(Fd(socket(AF_INET, SOCK_STREAM, 0)));
    stage.read(Fd(open("/", O_RDONLY)));
}

void reused_number(Stage& stage) {
    auto [near, far] = unix_pair();
    stage.during([&] { stage.read(near); }, [&] { put(far, "socket"); });
    auto [reader, writer] = pipe_pair();
    dup2(reader, near);
    errno = EDOM;
    stage.during([&] { stage.read(near), stage.note(-1); }, [&] { put(writer, "pipe"); });
}

}  // namespace

std::vector<Scenario> transfer_scenarios() {
    constexpr auto streamed = "late 3145728 3145728 intact blocking blocking 0";
    return {
        {"a TCP stream", streamed, stream<tcp_pair>},
        {"a Unix stream", streamed, stream<unix_stream>},
        {"a pipe", streamed, stream<pipe_pair>},
        {"a named FIFO", streamed, stream<fifo_pair>},
        {"a terminal", "blocking k 200000 0 0 patient", terminal},
        {"an eventfd", "8", event_counter},
        {"a regular file and a device", "3145728 0 3145728 3145728", regular_file},
        {"MSG_WAITALL over TCP", "abcdef ghi 4", wait_all<tcp_pair>},
        {"MSG_WAITALL over a Unix stream", "abcdef ghi 4", wait_all<unix_stream>},
        {"MSG_WAITALL with MSG_PEEK", "abcd abcd abcd", peek_all},
        {"a reset after some data", "ab ECONNRESET", reset_after_some},
        {"datagrams", "one named 0 0 4 0", datagrams},
        {"batches of datagrams", "2 2 1 2", batches},
        {"a datagram for a full receiver", "1", full_receiver},
        {"a descriptor sent with a long message", "3145728 1", passed_descriptor},
        {"the owner's O_NONBLOCK on a socket", "EAGAIN partial EAGAIN nonblocking", nonblocking<unix_stream>},
        {"the owner's O_NONBLOCK on a FIFO", "EAGAIN partial EAGAIN nonblocking", nonblocking<fifo_pair>},
        {"MSG_DONTWAIT", "EAGAIN ab partial", dont_wait},
        {"SO_RCVTIMEO and SO_SNDTIMEO", "EAGAIN ab partial EAGAIN patient", timeouts},
        {"a peer that goes during a write", "partial EPIPE 1 partial EPIPE 3", peer_gone},
        {"bad arguments", "EBADF EBADF ENOTSOCK EINVAL ENOTCONN EISDIR", bad_arguments},
        {"a number that is reused, and errno after success", "socket pipe EDOM", reused_number},
    };
}

}  // namespace hook_test
