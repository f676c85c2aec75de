#pragma once

#include <charconv>
#include <concepts>
#include <stdexcept>
#include <string_view>

#include <fmt/format.h>

namespace demo {

/// The value of a numeric flag. Throws `std::invalid_argument` unless it is a number in [least, most].
template <class Number>
    requires std::integral<Number> || std::floating_point<Number>
Number number(std::string_view flag, std::string_view text, Number least, Number most) {
    Number value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc() && end == text.data() + text.size() && value >= least && value <= most)
        return value;
    throw std::invalid_argument(
        fmt::format("{} needs a number from {} to {}, not {:?}", flag, least, most, text));
}

}  // namespace demo
