// Succeeds only if a hooked read lets another routine write. With an argument, the read overflows its buffer.

#include <unistd.h>

#include <array>
#include <vector>

#include <mayfly/hook.hpp>
#include <mayfly/task.hpp>

int main(int argc, char** /*argv*/) {
    alarm(60);
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) return 1;
    auto writer = mayfly::spawn([&] { return write(ends[1], "ab", 2); });
    const mayfly::Cooperative guard;
    std::vector<char> buffer(argc > 1 ? 1 : 2);
    return read(ends[0], buffer.data(), 2) == writer.join() ? 0 : 1;
}
