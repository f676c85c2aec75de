#include <mayfly/process.hpp>

#include <stdexcept>
#include <system_error>

#include <fmt/format.h>

#include <mayfly/scope.hpp>

namespace mayfly {
namespace {

bool make_piped(Redirect& stream) {
    if (stream == Redirect(Stdio::inherit)) stream = Stdio::pipe;
    return stream == Redirect(Stdio::pipe);
}

void feed(PipeStream& pipe, std::string_view input) {
    try {
        pipe.write_all(input);
    } catch (const std::system_error& error) {
        if (error.code() != std::errc::broken_pipe) throw;
    }
    pipe.close();
}

std::string drain(PipeStream& pipe, std::size_t limit, std::string_view program) {
    std::string text;
    std::vector<char> buffer(std::size_t{64} << 10);
    while (const std::size_t count = pipe.read_some(buffer)) {
        if (count > limit - text.size()) {
            throw std::length_error(fmt::format(
                "mayfly: {:?} wrote over {} bytes; raise the limit, or read from a Process", program, limit));
        }
        text.append(buffer.data(), count);
    }
    return text;
}

}  // namespace

ProcessResult run_process(const std::vector<std::string>& arguments, std::string_view input,
                          ProcessOptions options, std::size_t limit) {
    const bool feeds = make_piped(options.in);
    const bool reads_out = make_piped(options.out);
    const bool reads_err = make_piped(options.err);
    if (!feeds && !input.empty())
        detail::misuse("run_process has input for a child whose standard input is redirected");
    checkpoint();

    Process child(arguments, options);
    ProcessResult result;
    // All at once: a child may fill one pipe before it looks at another.
    scope([&](Scope& streams) {
        if (feeds) streams.spawn([&] { feed(child.in(), input); });
        if (reads_out) streams.spawn([&] { result.out = drain(child.out(), limit, arguments.front()); });
        if (reads_err) streams.spawn([&] { result.err = drain(child.err(), limit, arguments.front()); });
    });
    result.status = child.wait();
    return result;
}

}  // namespace mayfly
