#pragma once

// The Redis protocol, as far as the work queue needs it.

#include <charconv>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include <mayfly/buffered.hpp>

namespace resp {

using Request = std::vector<std::string>;

/// The client's bytes make no sense, so nothing after them can be trusted.
class ProtocolError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

constexpr std::size_t longest_line = 64 << 10;
constexpr std::int64_t most_words = 1 << 20;
constexpr std::int64_t largest_request = 64 << 20;

template <class Number, class... Base>
std::optional<Number> parse(std::string_view text, Base... base) {
    Number value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

/// Takes what follows a backslash between double quotes.
inline char take_escape(std::string_view& rest) {
    const char letter = rest.front();
    const auto byte =
        letter == 'x' && rest.size() > 2 ? parse<std::uint8_t>(rest.substr(1, 2), 16) : std::nullopt;
    rest.remove_prefix(byte ? 3 : 1);
    if (byte) return static_cast<char>(*byte);
    const std::size_t known = std::string_view("nrtba").find(letter);
    return known != std::string_view::npos ? "\n\r\t\b\a"[known] : letter;
}

/// Takes one word of an inline request.
inline std::string take_word(std::string_view& rest) {
    const auto at_end = [&] { return rest.empty() || rest.front() == ' ' || rest.front() == '\t'; };
    std::string word;
    char quote = 0;
    while (quote != 0 ? !rest.empty() : !at_end()) {
        const char next = rest.front();
        rest.remove_prefix(1);
        if (quote == 0 && (next == '"' || next == '\'')) {
            quote = next;
        } else if (quote != 0 && next == quote) {
            if (at_end()) return word;
            break;
        } else {
            const bool escape =
                next == '\\' && !rest.empty() && quote != 0 && (quote == '"' || rest.front() == quote);
            word += escape ? take_escape(rest) : next;
        }
    }
    if (quote != 0) throw ProtocolError("unbalanced quotes in request");
    return word;
}

/// Waits for a request, inline or as an array. Gives nothing once the client has left.
inline std::optional<Request> read_request(mayfly::BufferedReader& in) try {
    const auto line = in.read_until("\n", longest_line);
    if (!line) return std::nullopt;
    std::string_view rest = *line;
    if (rest.ends_with('\r')) rest.remove_suffix(1);
    Request request;
    if (!rest.starts_with('*')) {
        for (std::size_t start = 0; (start = rest.find_first_not_of(" \t")) != std::string_view::npos;) {
            rest.remove_prefix(start);
            request.push_back(take_word(rest));
        }
        return request;
    }

    const auto words = parse<std::int64_t>(rest.substr(1));
    if (!words || *words > most_words) throw ProtocolError("invalid multibulk length");
    for (std::int64_t room = largest_request; std::ssize(request) < *words;) {
        const auto header = in.read_until("\r\n", longest_line);
        if (!header) return std::nullopt;
        if (!header->starts_with('$'))
            throw ProtocolError(fmt::format("expected '$', got '{}'", (*header + " ").front()));
        const auto size = parse<std::int64_t>(std::string_view(*header).substr(1));
        if (!size || *size < 0 || *size > room) throw ProtocolError("invalid bulk length");
        room -= *size;
        request.push_back(in.read_exact(static_cast<std::size_t>(*size)));
        if (in.read_exact(2) != "\r\n") throw ProtocolError("expected a line break after the bulk string");
    }
    return request;
} catch (const mayfly::TooLong&) {
    throw ProtocolError("too big inline request");
}

constexpr auto no_string = "$-1\r\n";
constexpr auto no_array = "*-1\r\n";

inline std::string integer(std::size_t value) { return fmt::format(":{}\r\n", value); }
inline std::string array_of(std::size_t count) { return fmt::format("*{}\r\n", count); }
inline std::string bulk(std::string_view text) { return fmt::format("${}\r\n{}\r\n", text.size(), text); }

inline std::string error(std::string message) {
    // A client's text must not end the line and pose as another reply.
    for (char& each : message) each = each == '\r' || each == '\n' ? ' ' : each;
    return "-ERR " + message + "\r\n";
}

inline std::string unknown_command(const Request& request) {
    constexpr std::size_t most_shown = 128;
    std::string shown;
    for (std::size_t i = 1; i < request.size() && shown.size() < most_shown; ++i)
        shown += "'" + request[i].substr(0, most_shown - shown.size()) + "' ";
    return error(fmt::format("unknown command '{}', with args beginning with: {}",
                             request.front().substr(0, most_shown), shown));
}

}  // namespace resp
