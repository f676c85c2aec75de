#include <mayfly/mayfly.hpp>

#include "workloads.hpp"

namespace bench {
namespace {

/// A descriptor that the loop only borrows, as a stream.
struct Borrowed {
    [[nodiscard]] std::size_t read_some(std::span<char> buffer) const {
        mayfly::wait_readable(fd);
        return static_cast<std::size_t>(std::max(read(fd, buffer.data(), buffer.size()), 0L));
    }
    void write_all(std::string_view data) const {
        check(write(fd, data.data(), data.size()) == std::ssize(data), "a small message fits");
    }

    int fd;
};

struct Datagrams {
    std::size_t read_some(std::span<char> buffer) { return socket.receive(buffer).size; }
    void write_all(std::string_view data) { socket.send(data); }

    mayfly::UdpSocket socket = mayfly::UdpSocket::bind("127.0.0.1", 0);
};

/// A message goes to another routine and comes back.
template <class S>
double round_trip(Count size, S& out, S& far_in, S& far_out, S& in) {
    // With room to spare, as for a message whose length is not known.
    const auto receive = [](S& stream, std::span<char> buffer) {
        std::size_t got = 0;
        while (got == 0 || buffer[got - 1] != '\n') got += stream.read_some(buffer.subspan(got));
        return std::string_view(buffer.data(), got);
    };
    std::string message = line_of(size) + ' ';
    const auto server = mayfly::spawn([&] {
        for (std::string echo(message.size(), 0);;) far_out.write_all(receive(far_in, echo));
    });
    return repeat("the message comes back", [&] {
        out.write_all({message.data(), message.size() - 1});
        return std::ssize(receive(in, message)) == size;
    });
}

template <class S>
double round_trip(Count size, S near, S far) {
    return round_trip(size, near, far, far, near);
}

double pipes(Count size) {
    auto there = mayfly::make_pipe();
    auto back = mayfly::make_pipe();
    return round_trip(size, there.writer, there.reader, back.writer, back.reader);
}

double unix_sockets(Count size) {
    auto [near, far] = mayfly::UnixStream::pair();
    return round_trip(size, std::move(near), std::move(far));
}

double borrowed(Count size) {
    const auto [near, far] = mayfly::UnixStream::pair();
    return round_trip(size, Borrowed{near.fd()}, Borrowed{far.fd()});
}

double udp(Count size) {
    Datagrams near;
    Datagrams far;
    near.socket.connect(far.socket.local_address());
    far.socket.connect(near.socket.local_address());
    return round_trip(size, std::move(near), std::move(far));
}

double read_line(Count size) {
    Source source(size);
    mayfly::BufferedReader reader(source);
    return repeat("a line is whole", [&] {
        const auto line = reader.read_line(static_cast<std::size_t>(size));
        return line && std::ssize(*line) == size - 1;
    });
}

double read_exact(Count size) {
    Source source(size);
    mayfly::BufferedReader reader(source);
    return repeat("a record is whole",
                  [&] { return reader.read_exact(static_cast<std::size_t>(size)).back() == '\n'; });
}

double buffered_write(Count size) {
    Sink sink;
    mayfly::BufferedWriter writer(sink);
    const std::string line = line_of(size);
    const double time = repeat("a line is taken", [&] { return writer.write_some(line) == line.size(); });
    writer.flush();
    check(sink.total > 0 && sink.total % size == 0, "whole lines arrive");
    return time;
}

double file_read(Count size) {
    mayfly::File file(scratch_file(size));
    std::vector<char> buffer(static_cast<std::size_t>(size));
    return repeat("the file is read", [&] { return file.read_at(0, buffer) == buffer.size(); });
}

double run_process(Count size) {
    const auto command = printer_of(size);
    return repeat("the child's output arrives",
                  [&] { return std::ssize(mayfly::run_process(command).out) == size; });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(argc, argv,
                       {{"pipes", pipes},
                        {"unix_sockets", unix_sockets},
                        {"borrowed", borrowed},
                        {"udp", udp},
                        {"read_line", read_line},
                        {"read_exact", read_exact},
                        {"buffered_write", buffered_write},
                        {"file_read", file_read},
                        {"run_process", run_process}});
}
