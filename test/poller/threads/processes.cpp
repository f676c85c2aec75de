#include <poll.h>

#include <atomic>
#include <thread>

#include <mayfly/cancel.hpp>
#include <mayfly/event_loop.hpp>
#include <mayfly/process.hpp>
#include <mayfly/readiness.hpp>
#include <mayfly/select.hpp>
#include <mayfly/signals.hpp>
#include <mayfly/this_routine.hpp>
#include <mayfly/thread_channel.hpp>

#include "support/catch.hpp"
#include "support/forked.hpp"
#include "support/fresh_thread.hpp"
#include "support/process.hpp"

using namespace mayfly;

namespace {

sighandler_t action_of(int signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    return action.sa_handler;
}

/// Returns whether the signal was blocked before.
bool change_mask(int how, int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    sigset_t before;
    pthread_sigmask(how, &set, &before);
    return sigismember(&before, signal) == 1;
}

bool has_no_children() { return waitpid(-1, nullptr, WNOHANG) < 0 && errno == ECHILD; }

ExitStatus exited(int code) { return {.code = code, .signal = {}}; }
ExitStatus killed(int signal) { return {.code = {}, .signal = signal}; }

std::string read_some(PipeStream& pipe) {
    std::string text(100, '\0');
    text.resize(pipe.read_some(text));
    return text;
}

}  // namespace

TEST_CASE("a signal that comes before the wait is kept, repeats count as one, and kinds take turns") {
    SignalSet signals{SIGUSR1, SIGUSR2, SIGRTMAX};
    CHECK_FALSE(signals.try_wait());
    for (const int signal : {SIGUSR1, SIGUSR1, SIGUSR2, SIGRTMAX}) raise(signal);
    CHECK(signals.wait() == SIGUSR1);
    raise(SIGUSR1);
    CHECK(signals.wait() == SIGUSR2);
    CHECK(signals.wait() == SIGRTMAX);
    CHECK(signals.try_wait() == SIGUSR1);
    CHECK_FALSE(signals.wait_for(1ms));
}

TEST_CASE("a signal that lands on another thread wakes a loop that is asleep or busy") {
    const bool busy = GENERATE(false, true);
    SignalSet signals{SIGINT};
    auto waiter = spawn([&] { return signals.wait(); });
    this_routine::yield();
    const std::jthread stranger([] { std::this_thread::sleep_for(5ms), raise(SIGINT); });
    while (busy && !waiter.done()) this_routine::yield();
    EventLoop::current().loop();
    REQUIRE(waiter.done());
    CHECK(waiter.join() == SIGINT);
}

TEST_CASE("a signal makes a host's descriptor readable") {
    support::on_fresh_thread([] {
        SignalSet signals{SIGUSR1};
        auto waiter = spawn([&] { return signals.wait(); });
        pollfd host{.fd = EventLoop::current().fd(), .events = POLLIN, .revents = 0};
        while (EventLoop::current().dispatch()) continue;
        raise(SIGUSR1);
        CHECK(poll(&host, 1, 0) == 1);
        while (EventLoop::current().dispatch()) continue;
        CHECK(waiter.done());
    });
}

TEST_CASE("every set gets the signal, on whichever thread, and the last to go restores the action") {
    std::signal(SIGUSR1, SIG_IGN);
    {
        SignalSet here{SIGUSR1};
        const ThreadChannel<int> news;
        std::thread other([&] {
            SignalSet there{SIGUSR1};
            news.send(0);
            news.send(there.wait());
        });
        news.receive();
        kill(getpid(), SIGUSR1);
        CHECK(here.wait() == SIGUSR1);
        CHECK(news.receive() == SIGUSR1);
        other.join();
        raise(SIGUSR1);
        CHECK(here.try_wait() == SIGUSR1);
    }
    CHECK(std::signal(SIGUSR1, SIG_DFL) == SIG_IGN);
}

TEST_CASE("a signal that was blocked arrives, and is blocked again afterwards") {
    support::on_fresh_thread([] {
        change_mask(SIG_BLOCK, SIGUSR2);
        raise(SIGUSR2);
        CHECK(SignalSet{SIGUSR2}.wait() == SIGUSR2);
        CHECK(change_mask(SIG_BLOCK, SIGUSR2));
    });
}

TEST_CASE("a signal passes over a cancelled waiter and goes to one other") {
    SignalSet signals{SIGUSR1};
    const auto wait = [&] { return signals.wait(); };
    auto cancelled = spawn(wait);
    auto first = spawn(wait);
    auto second = spawn(wait);
    this_routine::yield();
    cancelled.cancel();
    raise(SIGUSR1);
    CHECK_FALSE(signals.try_wait());
    CHECK(first.join() == SIGUSR1);
    CHECK_FALSE(second.done());
}

TEST_CASE("select takes a signal, early or late, and leaves it if another case wins") {
    SignalSet signals{SIGUSR1};
    int got = 0;
    auto signalled = on_signal(signals, [&](int signal) { got += signal; });
    select(signalled, on_timeout(1ms, [] { raise(SIGUSR1); }));
    CHECK(got == 0);
    select(signalled, on_timeout(1h, [] {}));
    CHECK(got == SIGUSR1);
    auto raiser = spawn([] { sleep_for(1ms), raise(SIGUSR1); });
    select(signalled, on_timeout(1h, [] {}));
    CHECK(got == 2 * SIGUSR1);
}

TEST_CASE("a set keeps the loop alive only while it is awaited, and destroying it breaks the wait") {
    auto signals = std::make_unique<SignalSet>(std::initializer_list<int>{SIGUSR1});
    EventLoop::current().loop();
    auto waiter = spawn([&] { return signals->wait(); });
    this_routine::yield();
    signals.reset();
    CHECK_THROWS_AS(waiter.join(), BrokenWait);
}

TEST_CASE("sets and their threads come and go under a storm of signals") {
    const SignalSet keeps_the_handler{SIGUSR1};
    const std::jthread storm([](const std::stop_token& stop) {
        while (!stop.stop_requested()) raise(SIGUSR1), std::this_thread::yield();
    });
    for (int round = 0; round < 100; ++round) {
        CHECK(support::on_fresh_thread([] { return SignalSet{SIGUSR1}.wait(); }) == SIGUSR1);
    }
}

TEST_CASE("signals that cannot be waited for are refused, and nothing is changed") {
    CHECK_THROWS_WITH((SignalSet{SIGUSR1, SIGKILL}), contains("cannot be caught"));
    CHECK_THROWS_WITH(SignalSet{SIGSEGV}, contains("fault"));
    for (const int number : {0, -1, NSIG}) CHECK_THROWS_WITH(SignalSet{number}, contains("has this number"));
    CHECK_THROWS_AS(SignalSet(std::span<const int>()), UsageError);
    CHECK(action_of(SIGUSR1) == SIG_DFL);
    SignalSet signals{SIGUSR1};
    CHECK_THROWS_AS(support::on_fresh_thread([&] { signals.wait(); }), UsageError);
}

TEST_CASE("a forked child has the previous action from the start", "[fork]") {
    SignalSet signals{SIGUSR1};
    const pid_t child = support::fork_with([] { return sleep(60) == 0; });
    kill(child, SIGUSR1);
    CHECK(support::status_of(child) == -SIGUSR1);
    raise(SIGUSR1);
    CHECK(signals.try_wait() == SIGUSR1);
}

TEST_CASE("arguments reach a program untouched, and its output and status come back") {
    CHECK(run_process({"printf", "[%s]", "a b", "$HOME;*", ""}).out == "[a b][$HOME;*][]");
    const ProcessResult result = run_process({"sh", "-c", "echo out; echo err >&2; exit 3"});
    CHECK(result.status == exited(3));
    CHECK(result.out == "out\n");
    CHECK(result.err == "err\n");
    CHECK(run_process({"sh", "-c", "kill -USR1 $$"}).status == killed(SIGUSR1));
    CHECK(run_process({"sh", "-c", "echo a; echo b >&2"}, "", {.err = Stdio::merged}).out == "a\nb\n");
    CHECK(run_process({"cat"}, "", {.in = Stdio::null}).status.success());
    CHECK(run_process({"pwd"}, "", {.directory = "/"}).out == "/\n");
    CHECK(run_process({"env"}, "", {.environment = {{"ONLY=this"}}}).out == "ONLY=this\n");
    CHECK(has_no_children());
}

TEST_CASE("more than a pipe holds flows both ways, and input that is not read is no error") {
    const std::string input(1 << 20, 'x');
    CHECK((run_process({"cat"}, input).out == input));
    CHECK(run_process({"true"}, input).status.success());
    CHECK_THROWS_AS(run_process({"yes"}, "", {}, 100'000), std::length_error);
    CHECK(has_no_children());
}

TEST_CASE("a child is talked to through pipes, and outlives a wait that timed out") {
    Process cat({"cat"}, {.in = Stdio::pipe, .out = Stdio::pipe});
    CHECK_THROWS_AS(cat.err(), UsageError);
    CHECK_THROWS_AS(with_timeout(1ms, [&] { cat.wait(); }), TimedOut);
    CHECK_FALSE(cat.wait_for(1ms));
    CHECK_FALSE(cat.try_wait());
    cat.in().write_all("x");
    CHECK(read_some(cat.out()) == "x");
    auto other_waiter = spawn([&] { return cat.wait(); });
    cat.in().close();
    select(on_readable(cat.fd(), [] {}));
    CHECK(cat.try_wait() == exited(0));
    CHECK(other_waiter.join() == exited(0));
    cat.send_signal(SIGKILL);
    CHECK(cat.wait() == exited(0));
}

TEST_CASE("children form a pipeline, in which SIGPIPE works whatever the parent does with it") {
    std::signal(SIGPIPE, SIG_IGN);
    change_mask(SIG_BLOCK, SIGPIPE);
    Process yes({"yes"}, {.out = Stdio::pipe});
    change_mask(SIG_UNBLOCK, SIGPIPE);
    std::signal(SIGPIPE, SIG_DFL);
    CHECK(run_process({"head", "-n", "2"}, "", {.in = yes.out().fd()}).out == "y\ny\n");
    yes.out().close();
    CHECK(yes.wait() == killed(SIGPIPE));
}

TEST_CASE("a cancelled child is ended and reaped, and leaves no descriptor") {
    const auto before = support::count_descriptors();
    CHECK_THROWS_AS(with_timeout(10ms, [] { run_process({"sleep", "1000"}); }), TimedOut);
    CHECK(has_no_children());
    CHECK(support::count_descriptors() == before);
}

TEST_CASE("a child is asked to end before it is killed") {
    Pipe pipe = make_pipe();
    const bool obeys = GENERATE(true, false);
    const std::string trap = obeys ? "trap 'echo bye; exit' TERM" : "trap '' TERM";
    Process child({"sh", "-c", trap + "; echo ready; while :; do sleep 0.01; done"},
                  {.out = pipe.writer.fd(), .grace = obeys ? Clock::duration(1h) : 10ms});
    pipe.writer.close();
    CHECK(read_some(pipe.reader) == "ready\n");
    child = Process();
    CHECK(has_no_children());
    CHECK(read_some(pipe.reader) == (obeys ? "bye\n" : ""));
    CHECK_THROWS_AS(child.wait(), UsageError);
}

TEST_CASE("a child with its own group takes its children with it") {
    Pipe pipe = make_pipe();
    {
        const Process child({"sh", "-c", "(trap '' TERM; echo ready; exec sleep 1000) & wait"},
                            {.out = pipe.writer.fd(), .own_group = true});
        pipe.writer.close();
        CHECK(read_some(pipe.reader) == "ready\n");
    }
    CHECK(read_some(pipe.reader).empty());
}

TEST_CASE("a program that cannot be run is an error that names it, and leaves nothing behind") {
    const auto before = support::count_descriptors();
    CHECK_THROWS_WITH(run_process({"/no/such\nprogram"}),
                      contains("cannot run \"/no/such\\nprogram\": No such"));
    CHECK_THROWS_WITH(run_process({"true"}, "", {.directory = "/no/such"}), contains("in \"/no/such\""));
    CHECK_THROWS_WITH(run_process({"true"}, "", {.out = -1}), contains("Bad file descriptor"));
    CHECK_THROWS_WITH(run_process({"echo", std::string("a\0b", 3)}), contains("NUL"));
    CHECK_THROWS_AS(run_process({}), UsageError);
    CHECK_THROWS_AS(run_process({"true"}, "", {.out = Stdio::merged}), UsageError);
    CHECK_THROWS_AS(run_process({"true"}, "lost", {.in = Stdio::null}), UsageError);
    CHECK(has_no_children());
    CHECK(support::count_descriptors() == before);
}

TEST_CASE("a status that was thrown away by ignoring SIGCHLD is an error that says so") {
    std::signal(SIGCHLD, SIG_IGN);
    CHECK_THROWS_WITH(run_process({"true"}), contains("SIGCHLD"));
    std::signal(SIGCHLD, SIG_DFL);
}

TEST_CASE("piped streams work with the standard descriptors closed", "[fork]") {
    CHECK(support::status_of(support::fork_with([] {
              sleep_for(0ms);
              for (const int fd : {0, 1, 2}) close(fd);
              const ProcessResult result = run_process({"sh", "-c", "cat; echo b >&2"}, "a");
              return result.out == "a" && result.err == "b\n";
          })) == 0);
}

TEST_CASE("a forked child that destroys a Process leaves it running", "[fork]") {
    Process cat({"cat"}, {.in = Stdio::pipe});
    CHECK(support::status_of(support::fork_with([&] { return cat = Process(), true; })) == 0);
    cat.in().close();
    CHECK(cat.wait() == exited(0));
}
