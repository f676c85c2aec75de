#include <mayfly/event_loop.hpp>
#include <mayfly/offload.hpp>
#include <mayfly/scope.hpp>
#include <mayfly/thread_channel.hpp>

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
double channel(Count capacity) {
    static_cast<void>(mayfly::EventLoop::current());
    return thread_channel<mayfly::ThreadChannel<Count>>(capacity);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(argc, argv,
                       {{"post", post<Mailbox>}, {"offload", offload}, {"thread_channel", channel}});
}
