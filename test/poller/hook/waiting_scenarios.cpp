#include <netdb.h>
#include <poll.h>
#include <sys/select.h>

#include <atomic>
#include <csignal>

#include "stage.hpp"

namespace hook_test {
namespace {

using namespace std::chrono_literals;

constexpr timeval briefly{.tv_sec = 0, .tv_usec = 5000};

void connect_and_accept(Stage& stage) {
    Bound listener;
    listen(listener.fd, 1);
    const Fd client(socket(AF_INET, SOCK_STREAM, 0));
    int connected = -1;
    stage.during(
        [&] { stage.note(fcntl(Fd(accept4(listener.fd, nullptr, nullptr, SOCK_CLOEXEC)), F_GETFD)); },
        [&] { connected = listener.connect(client); });
    stage.note(connected);
    stage.note(listener.connect(client));
    stage.note_flags(client);
    stage.note_flags(listener.fd);
}

void refused(Stage& stage) {
    Bound deaf;
    const Fd client(socket(AF_INET, SOCK_STREAM, 0));
    stage.note(deaf.connect(client));
    stage.note_flags(client);
    listen(deaf.fd, 1);
    stage.note(deaf.connect(client));
}

void nonblocking_ends(Stage& stage) {
    Bound listener(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);
    stage.note(accept(listener.fd, nullptr, nullptr));
    listen(listener.fd, 1);
    stage.note(accept(listener.fd, nullptr, nullptr));
    stage.note(listener.connect(Fd(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0))));
    stage.note_flags(listener.fd);
}

void connection_timeouts(Stage& stage) {
    Bound listener;
    listen(listener.fd, 0);
    set_option(listener.fd, SO_RCVTIMEO, briefly);
    stage.note(accept(listener.fd, nullptr, nullptr));
    const Fd first(socket(AF_INET, SOCK_STREAM, 0));
    listener.connect(first);
    pollfd queued{.fd = listener.fd, .events = POLLIN, .revents = 0};
    poll(&queued, 1, -1);
    const Fd second(socket(AF_INET, SOCK_STREAM, 0));
    set_option(second, SO_SNDTIMEO, briefly);
    stage.note(listener.connect(second));
    stage.note(listener.connect(second));
}

void full_unix_backlog(Stage& stage) {
    Bound listener(AF_UNIX);
    listen(listener.fd, 0);
    listener.connect(Fd(socket(AF_UNIX, SOCK_STREAM, 0)));
    const Fd client(socket(AF_UNIX, SOCK_STREAM, 0));
    set_option(client, SO_SNDTIMEO, briefly);
    stage.note(listener.connect(client));
    set_option(client, SO_SNDTIMEO, timeval{});
    int flags = 0;
    stage.during([&] { stage.note(listener.connect(client)); }, [&] { flags = fcntl(client, F_GETFL); },
                 [&] { close(accept(listener.fd, nullptr, nullptr)); });
    stage.note(flags & O_NONBLOCK);
}

void rival_acceptors(Stage& stage) {
    Bound listener;
    listen(listener.fd, 4);
    std::atomic<long> accepted = 0;
    const auto take = [&] { accepted += close(accept(listener.fd, nullptr, nullptr)) == 0 ? 1 : 0; };
    const auto knock = [&] { listener.connect(Fd(socket(AF_INET, SOCK_STREAM, 0))); };
    stage.during(take, [&] { stage.during(take, knock, knock); });
    stage.note(accepted);
}

void polls(Stage& stage) {
    auto [near, far] = unix_pair();
    auto [reader, writer] = pipe_pair();
    std::array<pollfd, 4> all{
        {{near, POLLIN, -1}, {-1, POLLIN, -1}, {reader, 0, -1}, {near, POLLRDNORM, -1}}};
    const auto note = [&](int count) {
        stage.note(count);
        stage.say(fmt::format("{:x},{:x},{:x},{:x}", all[0].revents, all[1].revents, all[2].revents,
                              all[3].revents));
    };
    note(poll(all.data(), all.size(), 2));
    stage.during([&] { note(poll(all.data(), all.size(), -1)); }, [&] { put(far, "x"); });
    stage.read(near);
    const timespec ages{.tv_sec = INT64_MAX, .tv_nsec = 0};
    stage.during([&] { note(ppoll(all.data(), all.size(), &ages, nullptr)); }, [&] { writer.close(); });
    reader.close();
    note(poll(all.data(), all.size(), -1));
    const timespec bad{.tv_sec = 0, .tv_nsec = -1};
    stage.note(ppoll(all.data(), all.size(), &bad, nullptr));
}

void selects(Stage& stage) {
    auto [near, far] = unix_pair();
    auto [reader, writer] = pipe_pair();
    fd_set readable;
    fd_set urgent;
    const auto ask = [&](timeval* timeout, int count = FD_SETSIZE) {
        FD_ZERO(&readable);
        FD_ZERO(&urgent);
        FD_SET(near.get(), &readable);
        FD_SET(reader.get(), &urgent);
        stage.note(select(count, &readable, nullptr, &urgent, timeout));
        stage.say(fmt::format("{:d}{:d}", FD_ISSET(near.get(), &readable), FD_ISSET(reader.get(), &urgent)));
    };
    writer.close();  // a hang-up, which is not urgent
    timeval left = briefly;
    ask(&left);
    stage.note(left.tv_usec);
    left = {.tv_sec = 1000, .tv_usec = 0};
    stage.during([&] { ask(&left, 1 << 20); }, [&] { put(far, "x"); });
    stage.note(left.tv_sec / 100);
    close(reader);
    ask(nullptr);
    static_cast<void>(reader.release());
    stage.note(select(-1, nullptr, nullptr, nullptr, &left));
}

void masks(Stage& stage) {
    sigset_t usr1;
    sigset_t usual;
    sigemptyset(&usr1);
    sigaddset(&usr1, SIGUSR1);
    std::signal(SIGUSR1, [](int) {});
    pthread_sigmask(SIG_BLOCK, &usr1, &usual);
    const auto interrupt = [self = pthread_self()] { pthread_kill(self, SIGUSR1); };
    stage.during([&] { stage.note(ppoll(nullptr, 0, nullptr, &usual)); }, interrupt);
    stage.during([&] { stage.note(pselect(0, nullptr, nullptr, nullptr, nullptr, &usual)); }, interrupt);
    pthread_sigmask(SIG_SETMASK, &usual, nullptr);
    std::signal(SIGUSR1, SIG_DFL);
}

void sleeps(Stage& stage) {
    const auto timed = [&](auto call) {
        const auto start = std::chrono::steady_clock::now();
        stage.note(call());
        if (std::chrono::steady_clock::now() - start < 3ms) stage.say("early");
    };
    const timespec span{.tv_sec = 0, .tv_nsec = 3'000'000};
    timed([] { return usleep(3000); });
    timed([&] { return nanosleep(&span, nullptr); });
    timed([] { return poll(nullptr, 0, 3); });
    timed([&] { return clock_nanosleep(CLOCK_REALTIME, 0, &span, nullptr); });
    timed([&] {
        timespec time{};
        clock_gettime(CLOCK_REALTIME, &time);
        time = {.tv_sec = time.tv_sec + ((time.tv_nsec + span.tv_nsec) / std::nano::den),
                .tv_nsec = (time.tv_nsec + span.tv_nsec) % std::nano::den};
        return clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &time, nullptr);
    });
    stage.note(sleep(0));
    const timespec bad{.tv_sec = 0, .tv_nsec = std::nano::den};
    stage.note(nanosleep(&bad, nullptr));
    stage.say(strerrorname_np(clock_nanosleep(CLOCK_THREAD_CPUTIME_ID, 0, &span, nullptr)));
}

template <Ends (*make)()>
void low_water_mark(Stage& stage) {
    auto [near, far] = make();
    set_option(near, SO_RCVLOWAT, 4);
    put(far, "a");
    stage.during([&] { stage.read(near); }, [&] { put(far, "bcde"); });
    put(far, "fg");
    stage.recv(near, 1, 0);
    stage.during([&] { stage.read(near); }, [&] { far.close(); });
}

void low_water_peek(Stage& stage) {
    auto [near, far] = tcp_pair();
    set_option(near, SO_RCVLOWAT, 4);
    put(far, "a");
    stage.during([&] { stage.recv(near, 9, MSG_PEEK); }, [&] { put(far, "bcde"); });
}

void terminal_minimum(Stage& stage) {
    auto [slave, master] = terminal_pair();
    set_timing(slave, 4, 0);
    put(master, "ab");
    stage.during([&] { stage.read(slave); }, [&] { put(master, "c"); }, [&] { put(master, "d"); });
    stage.during([&] { stage.note_text(read(slave, stage.buffer.data(), 2)); }, [&] { put(master, "ef"); });
    set_timing(slave, 4, 1);
    stage.during([&] { stage.read(slave); }, [] { usleep(120'000); }, [&] { put(master, "gh"); });
    set_timing(slave, 4, 250);
    stage.during([&] { stage.read(slave); }, [&] { put(master, "ij"); }, [&] { put(master, "kl"); });
}

void lookups(Stage& stage) {
    const auto look_up = [&](const char* node, const char* service, int flags) {
        addrinfo hints{};
        hints.ai_family = AF_INET;
        hints.ai_flags = flags;
        addrinfo* found = nullptr;
        const int status = getaddrinfo(node, service, &hints, &found);
        if (status != 0) {
            stage.say(status == EAI_NONAME ? "EAI_NONAME" : gai_strerror(status));
            return;
        }
        const auto& address = *reinterpret_cast<const sockaddr_in*>(found->ai_addr);
        stage.say(fmt::format("{}:{}", inet_ntoa(address.sin_addr), ntohs(address.sin_port)));
        freeaddrinfo(found);
    };
    look_up("localhost", "80", 0);
    look_up("127.0.0.2", nullptr, 0);
    look_up(nullptr, "8", AI_PASSIVE);
    look_up("localhost", "80", AI_NUMERICHOST);
}

}  // namespace

std::vector<Scenario> waiting_scenarios() {
    return {
        {"connect and accept", "1 0 EISCONN blocking blocking", connect_and_accept},
        {"a refused connect, and another try", "ECONNREFUSED blocking 0", refused},
        {"the owner's O_NONBLOCK on connect and accept", "EINVAL EAGAIN EINPROGRESS nonblocking",
         nonblocking_ends},
        {"timeouts on accept and connect", "EAGAIN EINPROGRESS EALREADY", connection_timeouts},
        {"a full Unix backlog", "EAGAIN 0 0", full_unix_backlog},
        {"rivals for one connection", "2", rival_acceptors},
        {"poll and ppoll", "0 0,0,0,0 2 1,0,0,40 x 1 0,0,10,0 1 0,0,20,0 EINVAL", polls},
        {"select", "0 00 0 1 10 9 EBADF 11 EINVAL", selects},
        {"a signal that the call's mask lets in", "EINTR EINTR", masks},
        {"sleeps", "0 0 0 0 0 0 EINVAL EINVAL", sleeps},
        {"SO_RCVLOWAT over TCP", "abcde f g", low_water_mark<tcp_pair>},
        {"SO_RCVLOWAT over a Unix stream", "abcde f g", low_water_mark<unix_stream>},
        {"SO_RCVLOWAT with MSG_PEEK", "abcde", low_water_peek},
        {"a terminal's VMIN", "abcd ef gh ijkl", terminal_minimum},
        {"getaddrinfo", "127.0.0.1:80 127.0.0.2:0 0.0.0.0:8 EAI_NONAME", lookups},
    };
}

}  // namespace hook_test
