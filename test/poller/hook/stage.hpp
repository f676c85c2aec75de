#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include <fmt/core.h>

#include <mayfly/descriptor.hpp>
#include <mayfly/hook.hpp>
#include <mayfly/task.hpp>

namespace hook_test {

/// A descriptor that libc's functions take as it is.
struct Fd : mayfly::Descriptor {
    explicit Fd(int fd) : Descriptor(fd) {
        if (fd < 0) throw std::system_error(errno, std::generic_category());
    }
    operator int() const { return get(); }
    void close() { ::close(release()); }
};

struct Ends {
    Fd near;
    Fd far;
};

inline Ends unix_pair(int type = SOCK_STREAM) {
    std::array ends{-1, -1};
    socketpair(AF_UNIX, type, 0, ends.data());
    return {Fd(ends[0]), Fd(ends[1])};
}

inline Ends unix_stream() { return unix_pair(); }

/// `near` reads.
inline Ends pipe_pair() {
    std::array ends{-1, -1};
    if (pipe(ends.data()) != 0) std::abort();
    return {Fd(ends[0]), Fd(ends[1])};
}

template <class Value>
void set_option(int fd, int name, Value value) {
    setsockopt(fd, SOL_SOCKET, name, &value, sizeof value);
}

/// A socket with a free loopback port, or a free abstract name.
struct Bound {
    explicit Bound(int family = AF_INET, int type = SOCK_STREAM) : fd(socket(family, type, 0)) {
        sockaddr_in any{};
        any.sin_family = static_cast<sa_family_t>(family);
        any.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        if (bind(fd, reinterpret_cast<sockaddr*>(&any),
                 family == AF_UNIX ? sizeof(sa_family_t) : sizeof any) != 0)
            std::abort();
        getsockname(fd, address(), &size);
    }
    sockaddr* address() { return reinterpret_cast<sockaddr*>(&storage); }
    int connect(int client) { return ::connect(client, address(), size); }

    Fd fd;
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
};

inline Ends tcp_pair() {
    Bound listener;
    listen(listener.fd, 1);
    Fd client(socket(AF_INET, SOCK_STREAM, 0));
    set_option(client, SO_SNDBUF, 100'000);
    listener.connect(client);
    return {std::move(client), Fd(accept(listener.fd, nullptr, nullptr))};
}

/// `near` is the terminal, in raw mode, and `far` its master.
inline Ends terminal_pair() {
    Fd master(posix_openpt(O_RDWR | O_NOCTTY));
    unlockpt(master);
    Fd slave(open(ptsname(master), O_RDWR | O_NOCTTY));
    termios mode{};
    tcgetattr(slave, &mode);
    cfmakeraw(&mode);
    tcsetattr(slave, TCSANOW, &mode);
    return {std::move(slave), std::move(master)};
}

inline void set_timing(int terminal, cc_t least, cc_t tenths) {
    termios mode{};
    tcgetattr(terminal, &mode);
    mode.c_cc[VMIN] = least;
    mode.c_cc[VTIME] = tenths;
    tcsetattr(terminal, TCSANOW, &mode);
}

inline void put(int fd, std::string_view text) {
    if (write(fd, text.data(), text.size()) != std::ssize(text)) std::abort();
}

/// Where a scenario runs, and the record of what its calls gave.
class Stage {
public:
    explicit Stage(bool hooked) : hooked_(hooked) {}

    /// Runs `steps` beside `call`, a moment apart. With hooks they are a routine of this thread, so they
    /// happen only if the call parks.
    template <std::invocable Call, std::invocable... Steps>
    void during(Call call, Steps... steps) {
        const auto play = [&] { ((usleep(2000), static_cast<void>(steps())), ...); };
        if (!hooked_) {
            const std::jthread peer(play);
            return call();
        }
        auto peer = mayfly::spawn([&] {
            const mayfly::Cooperative guard;
            play();
        });
        call();
        peer.join();
    }

    /// Records a result, or the name of its error.
    void note(long result) { say(result < 0 ? strerrorname_np(errno) : std::to_string(result)); }
    /// Records what a call has put in `buffer`.
    void note_text(long result) {
        if (result <= 0) {
            note(result);
        } else {
            say({buffer.data(), static_cast<std::size_t>(result)});
        }
    }
    void read(int fd) { note_text(::read(fd, buffer.data(), buffer.size())); }
    void recv(int fd, std::size_t size, int flags) { note_text(::recv(fd, buffer.data(), size, flags)); }
    void note_flags(int fd) { say((fcntl(fd, F_GETFL) & O_NONBLOCK) != 0 ? "nonblocking" : "blocking"); }
    void say(std::string_view word) { record += fmt::format("{}{}", record.empty() ? "" : " ", word); }

    std::array<char, 64> buffer{};
    std::string record;

private:
    bool hooked_;
};

struct Scenario {
    const char* name;
    const char* record;
    void (*play)(Stage&);
};

std::vector<Scenario> transfer_scenarios();
std::vector<Scenario> waiting_scenarios();

}  // namespace hook_test
