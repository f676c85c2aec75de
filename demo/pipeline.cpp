// Counts words through four stages: read, decode, count and print. The channels between them are bounded, so
// memory is too, and a failure or the timeout stops them all.

#include <fcntl.h>
#include <getopt.h>

#include <array>
#include <cerrno>
#include <clocale>
#include <cstdint>
#include <cstdio>
#include <cwchar>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include <fmt/format.h>

#include <mayfly/mayfly.hpp>

#include "flags.hpp"
#include "words.hpp"

using mayfly::Channel;

namespace {

constexpr const char* usage = R"(usage: pipeline [--timeout SECONDS] FILE...
Counts the words in each file, as `wc -w` does in the same locale. A file named - is standard input.
)";

using Paths = std::vector<std::string>;

/// A piece of a file. Nothing marks the file's end.
template <class Char>
using Piece = std::optional<std::basic_string<Char>>;

mayfly::PipeStream open_input(const std::string& path) {
    if (path == "-") return mayfly::standard_input();
    // Opening a FIFO blocks until it has a writer, so the timeout must be able to leave this call behind.
    auto descriptor = mayfly::offload_abandonable([path] {
        const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY);
        const int error = errno;
        if (fd < 0)
            throw std::system_error(error, std::generic_category(), fmt::format("cannot open {:?}", path));
        return mayfly::Descriptor(fd);
    });
    return mayfly::PipeStream(std::move(descriptor), fmt::format("{:?}", path));
}

void read_files(const Paths& paths, Channel<Piece<char>>& out) {
    std::vector<char> buffer(std::size_t{64} * 1024);
    for (const std::string& path : paths) {
        auto input = open_input(path);
        while (const std::size_t count = input.read_some(buffer)) out.send(std::string(buffer.data(), count));
        out.send(std::nullopt);
    }
    out.close();
}

void decode_pieces(Channel<Piece<char>>& in, Channel<Piece<wchar_t>>& out) {
    std::mbstate_t state{};
    for (const Piece<char>& bytes : in) {
        if (bytes) {
            out.send(demo::decode(*bytes, state));
        } else {
            out.send(std::nullopt);
            state = {};
        }
    }
    out.close();
}

void count_words(Channel<Piece<wchar_t>>& in, Channel<std::uint64_t>& out) {
    demo::WordCounter counter;
    for (const Piece<wchar_t>& text : in) {
        if (text) {
            counter.add(*text);
        } else {
            out.send(std::exchange(counter, {}).words);
        }
    }
    out.close();
}

void print_counts(const Paths& paths, Channel<std::uint64_t>& in) {
    auto output = mayfly::standard_output();
    std::uint64_t total = 0;
    for (auto path = paths.begin(); const std::uint64_t words : in) {
        output.write_all(fmt::format("{} {:?}\n", words, *path++));
        total += words;
    }
    output.write_all(fmt::format("{} total\n", total));
}

void run(const Paths& paths) {
    Channel<Piece<char>> bytes(4);
    Channel<Piece<wchar_t>> text(4);
    Channel<std::uint64_t> counts(4);
    mayfly::scope([&](mayfly::Scope& stages) {
        stages.spawn([&] { read_files(paths, bytes); }, {.name = "read"});
        stages.spawn([&] { decode_pieces(bytes, text); }, {.name = "decode"});
        stages.spawn([&] { count_words(text, counts); }, {.name = "count"});
        stages.spawn([&] { print_counts(paths, counts); }, {.name = "print"});
    });
}

struct Settings {
    std::chrono::duration<double> timeout = std::chrono::duration<double>::max();
    Paths paths;
};

/// Nothing means that help was asked for.
std::optional<Settings> parse(int argc, char** argv) {
    constexpr std::array<option, 3> flags{
        {{"timeout", required_argument, nullptr, 't'}, {"help", no_argument, nullptr, 'h'}, {}}};
    Settings settings;
    for (int flag = 0; (flag = getopt_long(argc, argv, "h", flags.data(), nullptr)) != -1;) {
        if (flag == 'h') return std::nullopt;
        if (flag != 't') throw std::invalid_argument("try --help");
        settings.timeout = std::chrono::duration<double>(demo::number("--timeout", optarg, 0.001, 1e9));
    }
    settings.paths.assign(argv + optind, argv + argc);
    if (settings.paths.empty()) throw std::invalid_argument("name at least one file; try --help");
    return settings;
}

}  // namespace

int main(int argc, char** argv) try {
    std::setlocale(LC_CTYPE, "");
    const auto settings = parse(argc, argv);
    if (!settings) return std::fputs(usage, stdout) < 0 ? 1 : 0;
    try {
        mayfly::with_timeout(settings->timeout, [&] { run(settings->paths); });
    } catch (const mayfly::TimedOut&) {
        throw std::runtime_error(fmt::format("timed out after {} s", settings->timeout.count()));
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "pipeline: %s\n", error.what());
    return 1;
}
