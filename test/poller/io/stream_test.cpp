#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "sockets.hpp"

using namespace mayfly;
using namespace support;

namespace {

static_assert(Stream<TcpStream> && Stream<UnixStream> && Stream<PipeStream>);
static_assert(ReadStream<BufferedReader> && WriteStream<BufferedWriter>);

/// Puts another file in the place of a standard descriptor while it lives.
class StandIn : detail::Pinned {
public:
    StandIn(int standard, const Descriptor& file) : standard_(standard), saved_(dup(standard)) {
        dup2(file.get(), standard);
    }
    ~StandIn() { dup2(saved_.get(), standard_); }

private:
    int standard_;
    Descriptor saved_;
};

struct Ends {
    Descriptor reader;
    Descriptor writer;
};

Ends terminal() {
    Descriptor master(posix_openpt(O_RDWR | O_NOCTTY));
    REQUIRE(unlockpt(master.get()) == 0);
    return {.reader = Descriptor(open(ptsname(master.get()), O_RDWR | O_NOCTTY)),
            .writer = std::move(master)};
}

Ends anonymous_pipe() {
    auto [reader, writer] = make_pipe();
    return {.reader = reader.release(), .writer = writer.release()};
}

Ends socket_pair() {
    auto [reader, writer] = UnixStream::pair();
    REQUIRE(fcntl(reader.fd(), F_SETFL, 0) == 0);
    return {.reader = reader.release(), .writer = writer.release()};
}

Ends in_file_system(mode_t kind) {
    const auto path = std::filesystem::temp_directory_path() / ("mayfly-test-" + std::to_string(getpid()));
    REQUIRE(mknod(path.c_str(), kind | S_IRUSR | S_IWUSR, 0) == 0);
    Ends ends{.reader = Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK)),
              .writer = Descriptor(open(path.c_str(), O_WRONLY))};
    REQUIRE(fcntl(ends.reader.get(), F_SETFL, 0) == 0);
    unlink(path.c_str());
    return ends;
}

Ends fifo() { return in_file_system(S_IFIFO); }

/// Gives its bytes in pieces of random size, and now and then is cancelled instead.
struct Choppy {
    std::size_t read_some(std::span<char> buffer) {
        if (random() % 4 == 0) throw Cancelled();
        const std::size_t count =
            rest.copy(buffer.data(), std::min<std::size_t>(buffer.size(), 1 + (random() % 9)));
        rest.remove_prefix(count);
        return count;
    }
    std::size_t write_some(std::string_view data) {
        if (random() % 4 == 0) throw Cancelled();
        const std::string_view some = data.substr(0, 1 + (random() % 9));
        written += some;
        return some.size();
    }

    std::string_view rest;
    std::minstd_rand random{7};
    std::string written;
};

template <std::invocable F>
auto persist(F call) {
    while (true) {
        try {
            return call();
        } catch (const Cancelled&) {  // NOLINT(*-empty-catch): the stream only pretended
        }
    }
}

/// What a server keeps for each client.
struct Session {
    explicit Session(UnixStream socket) : stream(std::make_unique<UnixStream>(std::move(socket))) {}

    std::unique_ptr<UnixStream> stream;
    std::unique_ptr<BufferedReader> in = std::make_unique<BufferedReader>(*stream, 8);
    std::unique_ptr<BufferedWriter> out = std::make_unique<BufferedWriter>(*stream, 8);
};

}  // namespace

TEST_CASE("pipes, FIFOs and sockets that block carry more than they hold without stalling the thread") {
    Ends ends = GENERATE(&anonymous_pipe, &fifo, &socket_pair)();
    PipeStream reader(std::move(ends.reader));
    PipeStream writer(std::move(ends.writer));
    const std::string data = noise(600'000);
    auto writing = spawn([&] {
        writer.write_all(data);
        writer.close();
    });
    CHECK((read_to_end(reader) == data));
    writing.join();
}

TEST_CASE("writing to a pipe whose reader has gone is an error, and leaves signals as they were") {
    Ends ends = GENERATE(&anonymous_pipe, &fifo, &socket_pair)();
    PipeStream writer(std::move(ends.writer), "the test's pipe");
    auto writing = parked([&] { writer.write_all(std::string(1 << 20, 'x')); });
    ends.reader = {};
    CHECK_THAT(error_of([&] { writing.join(); }).what(), contains("cannot write to the test's pipe"));
    CHECK(error_of([&] { writer.write_all("x"); }).code() == std::errc::broken_pipe);

    sigset_t sigpipe;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
    CHECK(sigismember(&before, SIGPIPE) == 0);
    // One that the program was holding back stays its own.
    raise(SIGPIPE);
    CHECK_THROWS_AS(writer.write_all("x"), std::system_error);
    const timespec no_time{};
    CHECK(sigtimedwait(&sigpipe, nullptr, &no_time) == SIGPIPE);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

TEST_CASE("standard input waits without blocking the thread or changing its flags") {
    const Ends ends = GENERATE(&terminal, &anonymous_pipe, &fifo, &socket_pair)();
    const StandIn stand_in(STDIN_FILENO, ends.reader);
    const int flags = fcntl(STDIN_FILENO, F_GETFL);
    {
        PipeStream input = standard_input();
        BufferedReader lines(input);
        CHECK_THROWS_AS(with_timeout(1ms, [&] { return lines.read_line(80); }), TimedOut);
        auto reading = parked([&] { return lines.read_line(80); });
        CHECK(fcntl(STDIN_FILENO, F_GETFL) == flags);
        REQUIRE(write(ends.writer.get(), "one\ntwo\n", 8) == 8);
        CHECK(reading.join() == "one");
        CHECK(lines.read_line(80) == "two");
    }
    CHECK(fcntl(STDIN_FILENO, F_GETFL) == flags);
}

TEST_CASE("standard streams may be regular files, and share their offsets with the process") {
    const Ends file = in_file_system(S_IFREG);
    {
        const StandIn stand_in(STDOUT_FILENO, file.writer);
        standard_output().write_all("first ");
        standard_output().write_all(std::array<std::string_view, 2>{"and ", "second"});
    }
    const StandIn stand_in(STDIN_FILENO, file.reader);
    std::string start(6, '\0');
    standard_input().read_exact(start);
    CHECK(start == "first ");
    PipeStream input = standard_input();
    CHECK(read_to_end(input) == "and second");
    CHECK_THROWS_WITH(input.write_all("x"), contains("cannot write to standard input"));
}

TEST_CASE("lines and records survive any splitting and any cancelling") {
    std::minstd_rand random(GENERATE(1U, 2U, 3U));
    std::vector<std::string> records(300);
    Choppy sink;
    BufferedWriter writer(sink, 16);
    for (std::size_t i = 0; i < records.size(); ++i) {
        for (auto length = random() % 60; length > 0; --length) records[i] += "ab-"[random() % 3];
        persist([&] { writer.write_all(records[i] + std::array{"\n", "\r\n", "--|", ""}[i % 4]); });
    }
    persist([&] { writer.flush(); });

    Choppy source;
    source.rest = sink.written;
    BufferedReader reader(source, 16);
    for (std::size_t i = 0; i < records.size(); ++i) {
        // Each limit is the tightest that must pass.
        const std::size_t size = records[i].size();
        CHECK(records[i] == persist([&]() -> std::optional<std::string> {
                  if (i % 4 == 3) return reader.read_exact(size);
                  return i % 4 == 2 ? reader.read_until("--|", size) : reader.read_line(size);
              }));
    }
    CHECK_FALSE(persist([&] { return reader.read_line(1); }));
    CHECK_FALSE(persist([&] { return reader.read_until("|", 1); }));
}

TEST_CASE("a line past the limit is refused without waiting for its end, and can be skipped") {
    auto pipe = make_pipe();
    BufferedReader reader(pipe.reader, 8);
    pipe.writer.write_all("123456");
    CHECK_THROWS_WITH(reader.read_line(5), contains("limit of 5 bytes"));
    CHECK(reader.buffered() == "123456");
    pipe.writer.write_all(std::string(10'000, 'x') + "\nnext\nlast\r");
    pipe.writer.close();
    CHECK_THROWS_AS(reader.read_until("\n", 100), TooLong);
    CHECK(reader.buffered().size() <= 200);
    CHECK(reader.skip_until("\n"));
    CHECK(reader.read_line(5) == "next");

    CHECK_THROWS_AS(reader.read_until(";", 9), EndOfStream);
    CHECK_THROWS_AS(reader.read_exact(SIZE_MAX), EndOfStream);
    CHECK_THROWS_AS(reader.read_line(4), TooLong);
    CHECK(reader.read_line(SIZE_MAX) == "last\r");
    CHECK_FALSE(reader.skip_until("\n"));
    CHECK_THROWS_AS(reader.read_until("", 1), UsageError);
}

TEST_CASE("a tied writer holds replies back only while requests are in the buffer") {
    auto ends = UnixStream::pair();
    BufferedReader requests(ends.first);
    BufferedWriter replies(ends.first);
    requests.tie(replies);
    ends.second.write_all("a\nb\nunfinish");
    auto server = spawn([&] {
        while (const auto line = requests.read_line(80)) replies.write_all(*line + "!");
    });
    CHECK(read_some(ends.second) == "a!b!");
    CHECK_THROWS_WITH(requests.read_line(80), contains("two routines"));
}

TEST_CASE("a reader or writer that is destroyed under a parked call makes it throw") {
    auto ends = UnixStream::pair();
    Session session(std::move(ends.first));
    auto reading = parked([&] { return session.in->read_line(80); });
    session.out->write_all(std::string(4 << 20, 'x'));
    auto writing = spawn([&] { session.out->flush(); });
    wait_readable(ends.second.fd());
    session.in.reset();
    session.out.reset();

    const bool stream_too = GENERATE(false, true);
    ends.second.write_all("late\n");
    if (stream_too) session.stream.reset();
    CHECK_THROWS_AS(reading.join(), BrokenWait);
    CHECK_THROWS_AS(writing.join(), BrokenWait);
    if (!stream_too) CHECK(read_some(*session.stream) == "late\n");
}

TEST_CASE("a call that yields for fairness outlasts its stream, reader or writer") {
    using Use = void (*)(Session&);
    const Use use = GENERATE(
        as<Use>(),  //
        [](Session& session) { static_cast<void>(session.in->read_line(80)); },
        [](Session& session) { static_cast<void>(session.in->read_exact(3)); },
        [](Session& session) { static_cast<void>(read_some(*session.in)); },
        [](Session& session) { session.in->skip_until("\n"); },
        [](Session& session) { session.out->write_all("abc"); },
        [](Session& session) { session.stream->write_all("abc"); },
        [](Session& session) { select(on_readable(*session.stream, [] {})); });
    const bool only_stream = GENERATE(false, true);
    int interrupted = 0;
    testing::explore(
        [&] {
            auto ends = UnixStream::pair();
            for (int i = 0; i < 40; ++i) ends.second.write_all("a\nb\n");
            Session session(std::move(ends.first));
            auto user = spawn([&] {
                try {
                    for (int i = 0; i < 20 && session.stream != nullptr; ++i) use(session);
                } catch (const BrokenWait&) {
                    ++interrupted;
                } catch (const std::system_error& error) {
                    if (error.code() != std::errc::bad_file_descriptor) throw;
                    ++interrupted;
                }
            });
            for (int i = 0; i < 3; ++i) this_routine::yield();
            session.stream.reset();
            if (!only_stream) {
                session.in.reset();
                session.out.reset();
            }
            user.join();
        },
        {.runs = 40});
    CHECK(interrupted > 0);
}

TEST_CASE("a call with no bytes to move notices a cancel and a closed stream like any other") {
    UnixStream stream = UnixStream::pair().first;
    const std::array<std::string_view, 2> no_pieces{};
    std::size_t moved = 0;
    const std::vector<std::function<void()>> calls{
        [&] { moved += stream.read_some({}); }, [&] { stream.read_exact({}); },
        [&] { moved += stream.write_some(""); }, [&] { stream.write_all(""); },
        [&] { stream.write_all(no_pieces); }};
    for (const auto& call : calls) {
        CHECK_NOTHROW(call());
        CHECK_THROWS_AS(with_timeout(0s, call), TimedOut);
    }
    CHECK(moved == 0);
    stream.close();
    for (const auto& call : calls) CHECK(error_of(std::cref(call)).code() == std::errc::bad_file_descriptor);
}
