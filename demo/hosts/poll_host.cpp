// A hand-written poll loop reads standard input, and routines echo it a little later.

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>

#include <fmt/format.h>

#include <mayfly/mayfly.hpp>

using namespace std::chrono_literals;

int main() {
    mayfly::EventLoop& loop = mayfly::EventLoop::current();
    mayfly::TaskGroup echoes;
    int unanswered = 0;

    std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN, 0}, {loop.fd(), POLLIN, 0}}};
    auto& [input, routines] = watched;
    while (input.fd >= 0 || unanswered > 0) {
        if (poll(watched.data(), watched.size(), -1) < 0 && errno == EINTR) continue;
        if (routines.revents != 0) loop.dispatch();
        if (input.revents == 0) continue;

        std::array<char, 4096> bytes{};
        const auto count = read(input.fd, bytes.data(), bytes.size());
        if (count <= 0) {
            input.fd = -1;
            continue;
        }
        ++unanswered;
        echoes.spawn([&unanswered, text = std::string(bytes.data(), count)] {
            mayfly::sleep_for(200ms);
            fmt::print("echo: {:?}\n", text);
            --unanswered;
        });
    }
}
