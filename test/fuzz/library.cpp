// What the library parses and escapes, against plain restatements of its contracts.

#include <net/if.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <optional>

#include <fmt/ranges.h>

#include <mayfly/address.hpp>
#include <mayfly/buffered.hpp>
#include <mayfly/descriptor.hpp>
#include <mayfly/environment.hpp>

#include "diagnostics/trace_file.hpp"
#include "net/native_address.hpp"
#include "target.hpp"

using namespace fuzz;
using namespace mayfly;
using std::string_view;

/// A machine with one interface, so that no result depends on this one's.
extern "C" unsigned if_nametoindex(
    const char* name) noexcept {  // NOLINT(*-parameter-name): libc's is reserved
    errno = ENODEV;
    return name == string_view("lo") ? 1 : 0;
}

namespace {

constexpr auto npos = string_view::npos;

template <std::invocable Make>
std::optional<Address> address_unless_refused(Make make) try {
    Address address = make();
    expect(!has_control_byte(address.to_string()));
    expect(detail::NativeAddress(address).address() == address);
    return address;
} catch (const std::invalid_argument& error) {
    expect(!has_control_byte(error.what()));
    return std::nullopt;
}

bool is_dotted_quad(string_view text) {
    for (int part = 0; part < 4; ++part) {
        const std::string digits(text.substr(0, part < 3 ? text.find('.') : npos));
        const long value = std::strtol(digits.c_str(), nullptr, 10);
        if (value < 0 || value > 255 || std::to_string(value) != digits) return false;
        text.remove_prefix(std::min(text.size(), digits.size() + 1));
    }
    return true;
}

const Target address("address", [](Input& input) {
    const int port = input.number(-100, 65'700);
    std::array<std::uint16_t, 8> groups{};
    for (std::uint16_t& group : groups) group = input.number(0, 1) != 0 ? input.number(0, UINT16_MAX) : 0;
    const std::string text = input.text();
    const bool good_port = port >= 0 && port <= 65'535;

    const auto ip = address_unless_refused([&] { return Address::ip(text, port); });
    expect((ip && ip->family() == Address::Family::ipv4) == (good_port && is_dotted_quad(text)));
    if (ip) expect(ip->port() == port && Address::ip(ip->host(), port) == *ip);

    // The text again, as the zone of an address that is sure to be right.
    const bool digits = !text.empty() && text.find_first_not_of("0123456789") == npos;
    const auto number = digits ? std::strtoull(text.c_str(), nullptr, 10) : 0;
    const auto zone = text == "lo" ? 1 : number;
    const std::string in_full = fmt::format("{:04X}", fmt::join(groups, ":"));
    const auto zoned = address_unless_refused([&] { return Address::ip(in_full + "%" + text, 1); });
    expect(zoned.has_value() == (zone != 0 && zone <= UINT32_MAX));
    if (zoned) expect(zoned->host() == fmt::format("{}%{}", Address::ip(in_full, 1).host(), zone));
    expect(Address::ip(Address::ip(in_full, 1).host(), 1) == Address::ip(in_full, 1));

    const auto local = address_unless_refused([&] { return Address::local(text); });
    expect(local.has_value() ==
           (!text.empty() && text.size() <= 107 && (text[0] == 0 || text.find('\0') == npos)));
    if (local) expect(local->host() == text);
});

/// A `BufferedReader` that has the whole stream before it.
struct WholeReader {
    std::string take(std::size_t count, std::size_t dropped_after, std::size_t limit = npos) {
        if (count > limit) throw TooLong("");
        return std::string(std::exchange(rest, rest.substr(count + dropped_after)).substr(0, count));
    }

    std::optional<std::string> read_line(std::size_t limit) {
        if (rest.empty()) return std::nullopt;
        const std::size_t end = rest.find('\n');
        if (end == npos) return take(rest.size(), 0, limit);
        return end != 0 && rest[end - 1] == '\r' ? take(end - 1, 2, limit) : take(end, 1, limit);
    }

    std::optional<std::string> read_until(string_view delimiter, std::size_t limit) {
        if (rest.empty()) return std::nullopt;
        if (rest.find(delimiter) != npos) return take(rest.find(delimiter), delimiter.size(), limit);
        for (std::size_t start = 0; start <= limit; ++start) {
            if (delimiter.starts_with(rest.substr(start))) throw EndOfStream("");
        }
        throw TooLong("");
    }

    std::string read_exact(std::size_t count) {
        if (count > rest.size()) throw EndOfStream("");
        return take(count, 0);
    }

    bool skip_until(string_view delimiter) {
        const std::size_t found = rest.find(delimiter);
        rest = found != npos ? rest.substr(found + delimiter.size()) : "";
        return found != npos;
    }

    string_view rest;
};

template <class Reader>
std::string outcome_of(Reader& reader, int call, string_view delimiter, std::size_t size) try {
    const auto shown = [](const std::optional<std::string>& text) { return text ? "got " + *text : "end"; };
    switch (call) {
        case 0: return shown(reader.read_line(size));
        case 1: return shown(reader.read_until(delimiter, size));
        case 2: return shown(reader.read_exact(size));
        default: return reader.skip_until(delimiter) ? "found" : "end";
    }
} catch (const TooLong&) {
    return "too long";
} catch (const EndOfStream&) {
    return "cut short";
}

const Target buffered_reader("buffered_reader", [](Input& input) {
    const std::string bytes = input.text(input.number(0, 255));
    Pieces stream(bytes, cuts_from(input));
    BufferedReader reader(stream, input.number(1, 32));
    WholeReader model{bytes};
    while (!input.empty()) {
        const int call = input.number(0, 3);
        const auto size = input.number(0, 40);
        // From few letters, so that it often overlaps itself and the stream.
        std::string delimiter(input.number(1, 4), '\0');
        for (char& each : delimiter) each = "\r\n"[input.number(0, 2)];
        expect(outcome_of(reader, call, delimiter, size) == outcome_of(model, call, delimiter, size));
        expect(model.rest.starts_with(reader.buffered()));
    }
    expect(reader.read_exact(model.rest.size()) == model.rest && !reader.read_line(0));
});

/// The bytes of the character that `text` starts with, by Unicode's rules for UTF-8; 0 if there is none.
std::size_t utf8_length(string_view text) {
    const auto first = static_cast<unsigned char>(text[0]);
    const auto length = static_cast<std::size_t>(std::countl_one(first));
    if (length == 0) return 1;
    if (length == 1 || length > 4 || length > text.size()) return 0;
    unsigned point = first & (0x7fU >> length);
    for (const unsigned char next : text.substr(1, length - 1)) {
        if (next >> 6 != 2) return 0;
        point = (point << 6) | (next & 0x3fU);
    }
    constexpr std::array<unsigned, 5> least{0, 0, 0x80, 0x800, 0x10000};
    return point >= least.at(length) && point <= 0x10ffff && point >> 11 != 0x1b ? length : 0;
}

/// With U+FFFD for each byte that is no part of a character.
std::string as_utf8(string_view text) {
    std::string valid;
    while (!text.empty()) {
        const std::size_t length = utf8_length(text);
        valid += length != 0 ? text.substr(0, length) : "\ufffd";
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return valid;
}

/// Takes `before` and then a string in quotes, and undoes its escapes. Any above ASCII gives U+FFFD.
std::string take_quoted(string_view& rest, string_view before) {
    expect(rest.find(before) != npos);
    rest.remove_prefix(rest.find(before) + before.size());
    const auto take = [&](std::size_t count) {
        expect(rest.size() >= count && static_cast<unsigned char>(rest.front()) >= ' ');
        return std::string(std::exchange(rest, rest.substr(count)).substr(0, count));
    };
    expect(take(1) == "\"");
    std::string text;
    for (std::string next; (next = take(1)) != "\""; text += next) {
        if (next != "\\") continue;
        next = take(1);
        if (const std::size_t kind = string_view("xuU").find(next); kind != npos) {
            const auto point = std::stoul(take(2U << kind), nullptr, 16);
            next = point < 0x80 ? std::string(1, static_cast<char>(point)) : "\ufffd";
        } else {
            next = string_view("\n\r\t\"\\").at(string_view("nrt\"\\").find(next));
        }
    }
    return text;
}

std::string ascii_of(std::string text) {
    std::erase_if(text, [](unsigned char byte) { return byte >= 0x80; });
    return text;
}

const Target report("report", [](Input& input) {
    const std::string what = input.text(input.number(0, 255)).c_str();  // NOLINT(*-cstr): it ends at a NUL
    const std::string name = "." + input.text();
    const std::string text = Failure{
        .id = 1,
        .name = name,
        .error = make_exception_ptr(std::runtime_error(what)),
        .backtrace = {}}.to_string();
    expect(as_utf8(text) == text);
    string_view rest = text;
    expect(ascii_of(take_quoted(rest, "routine 1 ")) == ascii_of(name));
    expect(ascii_of(take_quoted(rest, " failed: ")) == ascii_of(what));
    expect(rest == "\n");
});

const Target trace("trace", [](Input& input) {
    static const Descriptor memory(memfd_create("trace", MFD_CLOEXEC));
    const std::string path = fmt::format("/proc/self/fd/{}", memory.get());
    const std::string reason = input.text(input.number(0, 255));
    const std::string name = input.text();
    detail::TraceFile file(path);
    file.run(0, 1, {});
    file.run(1, detail::TraceFile::loop, reason);
    file.close(2, {{1, name}});

    std::string json;
    std::getline(std::ifstream(path), json, '\0');
    string_view rest = json;
    expect(take_quoted(rest, R"("then":)") == as_utf8(reason) && rest.starts_with("}},\n"));
    expect(take_quoted(rest, R"("tid":1,"args":{"name":)") == as_utf8(name) && rest.starts_with("}}"));
});

}  // namespace
