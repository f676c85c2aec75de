// What the demos parse.

#include <cerrno>
#include <clocale>
#include <cmath>
#include <optional>
#include <sstream>

#include <fmt/ranges.h>

#include "flags.hpp"
#include "resp.hpp"
#include "slow_server.hpp"
#include "target.hpp"
#include "words.hpp"

using namespace fuzz;

namespace {

struct Conversation {
    std::vector<resp::Request> requests;
    std::string ending;  // the reply to bytes that make no sense

    bool operator==(const Conversation&) const = default;
};

Conversation hear(Pieces stream) {
    mayfly::BufferedReader in(stream, 64);
    Conversation heard;
    try {
        while (auto request = resp::read_request(in)) heard.requests.push_back(*std::move(request));
    } catch (const resp::ProtocolError& error) {
        heard.ending = resp::error(error.what());
    } catch (const mayfly::EndOfStream&) {
        heard.ending = resp::error("cut short");
    }
    return heard;
}

/// Says the request as an array, and then inline with each byte escaped.
std::string say_twice(const resp::Request& request) {
    std::string array = resp::array_of(request.size());
    std::string line;
    for (const std::string& word : request) {
        array += resp::bulk(word);
        line += '"';
        for (const unsigned char byte : word) line += fmt::format("\\x{:02x}", byte);
        line += "\" ";
    }
    return array + line + "\r\n";
}

bool is_one_line(std::string_view reply) {
    return reply.ends_with("\r\n") && reply.find_first_of("\r\n") == reply.size() - 2;
}

const Target requests("resp", [](Input& input) {
    const Cuts cuts = cuts_from(input);
    const std::string bytes = input.text();
    const Conversation heard = hear(Pieces(bytes));
    expect(hear(Pieces(bytes, cuts)) == heard);
    expect(heard.ending.empty() || is_one_line(heard.ending));
    for (const resp::Request& request : heard.requests) {
        expect(hear(Pieces(say_twice(request), cuts)) == Conversation{{request, request}, {}});
        expect(request.empty() || is_one_line(resp::unknown_command(request)));
    }

    // With nothing special in it, a line is split as a stream splits it.
    const std::string line = bytes.substr(0, bytes.find_first_of("*\"'\r\n\v\f"));
    std::istringstream words(line);
    expect(hear(Pieces(line + "\n")).requests.at(0) ==
           resp::Request(std::istream_iterator<std::string>(words), {}));
});

std::uint64_t count_words(Pieces pieces, std::wstring& text) {
    std::mbstate_t state{};
    demo::WordCounter counter;
    for (std::string_view piece; !(piece = pieces.next()).empty();) {
        const std::wstring decoded = demo::decode(piece, state);
        counter.add(decoded);
        text += decoded;
    }
    return counter.words;
}

const Target words("words", [](Input& input) {
    static const bool utf8 = std::setlocale(LC_CTYPE, "C.UTF-8") != nullptr;
    expect(utf8);
    const Cuts cuts = cuts_from(input);
    std::string bytes = input.text();
    std::wstring whole;
    std::wstring joined;
    expect(count_words(Pieces(bytes), whole) == count_words(Pieces(bytes, cuts), joined) && whole == joined);

    // No damage around it may swallow an ASCII character.
    std::erase_if(whole, [](wchar_t character) { return character >= 0x80; });
    std::erase_if(bytes, [](unsigned char byte) { return byte >= 0x80; });
    expect(std::ranges::equal(whole, bytes));

    const std::uint64_t counted = count_words(Pieces(bytes), whole);
    std::erase_if(bytes, [](char byte) { return std::isprint(byte) == 0 && std::isspace(byte) == 0; });
    std::istringstream text(bytes);
    expect(std::cmp_equal(counted, std::distance(std::istream_iterator<std::string>(text), {})));
});

template <std::invocable Parse>
auto unless_refused(Parse parse) -> std::optional<decltype(parse())> try {
    return parse();
} catch (const std::invalid_argument& error) {
    expect(!has_control_byte(error.what()) &&
           std::string_view(error.what()).find(" needs ") != std::string::npos);
    return std::nullopt;
}

/// What `strtod` makes of a text that has only these characters, starts with no plus, and is in the range.
std::optional<double> plain_number(const std::string& text, const char* characters, double least,
                                   double most) {
    if (text.empty() || text.front() == '+' || text.find_first_not_of(characters) != std::string::npos)
        return std::nullopt;
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    return *end == '\0' && value >= least && value <= most ? std::optional(value) : std::nullopt;
}

const Target numbers("numbers", [](Input& input) {
    const std::string text = input.text();
    expect(unless_refused([&] { return demo::number("--port", text, 0, 65'535); }) ==
           plain_number(text, "-0123456789", 0, 65'535));
    expect(unless_refused([&] { return demo::number("--timeout", text, 0.001, 1e9); }) ==
           plain_number(text, "-+.eE0123456789", 0.001, 1e9));

    unless_refused([&] { return demo::delay_asked(text); });
    expect(unless_refused([&] { return demo::delay_asked("GET /" + text + " HTTP/1.1").count(); }) ==
           plain_number(text.substr(0, text.find(' ')), "-0123456789", 0, 3'600'000));
});

}  // namespace
