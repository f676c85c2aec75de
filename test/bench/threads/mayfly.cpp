#include <mayfly/coroutine.hpp>
#include <mayfly/mayfly.hpp>

#include "workloads.hpp"

namespace bench {
namespace {

class Mailbox {
public:
    void post(std::invocable auto callback) const { handle_.post(callback); }
    void close() { handle_ = {}; }
    static void serve() { mayfly::EventLoop::current().loop(); }

private:
    mayfly::LoopHandle handle_ = mayfly::EventLoop::current().handle();
};

double offload(Count callers) {
    Meter meter(callers);
    mayfly::scope([&](mayfly::Scope& scope) {
        for (Count caller = 0; caller < callers; ++caller) {
            scope.spawn([&] {
                for (Count i = 0; meter.next(); ++i)
                    check(mayfly::offload([i] { return i + 1; }) == i + 1, "the call ran");
            });
        }
    });
    return meter.elapsed_per_operation();
}

/// The receiver waits as a routine, and the sender as a plain thread.
struct Queue : mayfly::ThreadChannel<Count> {
    explicit Queue(Count capacity) : ThreadChannel(capacity) {
        static_cast<void>(mayfly::EventLoop::current());
    }
};

double file_write(Count size) {
    const std::string data = line_of(size);
    const std::string path = scratch_file(1);
    mayfly::File file(path, mayfly::File::Mode::update);
    Meter meter;
    while (meter.next()) file.write_at(0, data);
    check(mayfly::read_file(path) == data, "the data is written");
    return meter.elapsed_per_operation();
}

double look_up(Count port) {
    return repeat("the name is found", [&] {
        return mayfly::resolve("localhost", static_cast<int>(port)).front().port() == port;
    });
}

double signal(Count /*size*/) {
    mayfly::SignalSet signals{SIGUSR1};
    return repeat("the signal arrives", [&] { return raise(SIGUSR1) == 0 && signals.wait() == SIGUSR1; });
}

double turn(Count hooks) {
    auto& loop = mayfly::EventLoop::current();
    Count calls = 0;
    for (Count i = 0; i < hooks; ++i) loop.on_turn([&] { ++calls; });
    return repeat("each hook runs once", [&] { return !loop.step() && std::exchange(calls, 0) == hooks; });
}

double thread_with_loop(Count /*size*/) {
    return repeat("the loop runs", [] {
        bool ran = false;
        std::thread([&] { ran = !mayfly::EventLoop::current().step(); }).join();
        return ran;
    });
}

/// A routine waits for a C++20 coroutine, which waits for a task.
double bridges(Count value) {
    return repeat("the value comes through",
                  [&] { return mayfly::await(mayfly::spawn([&] { return value; })) == value; });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(argc, argv,
                       {{"post", post<Mailbox>},
                        {"post_large", post<Mailbox, 64>},
                        {"offload", offload},
                        {"thread_channel", thread_channel<Queue>},
                        {"many_senders", many_senders<Queue>},
                        {"file_write", file_write},
                        {"look_up", look_up},
                        {"signal", signal},
                        {"turn", turn},
                        {"thread_with_loop", thread_with_loop},
                        {"bridges", bridges}});
}
