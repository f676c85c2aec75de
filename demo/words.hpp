#pragma once

// Words as `wc -w` counts them in the current locale, from bytes that come in pieces.

#include <algorithm>
#include <cstdint>
#include <cwchar>
#include <cwctype>
#include <string>
#include <string_view>
#include <utility>

namespace demo {

/// Drops bytes that are no character. `state` carries one that is split between pieces.
inline std::wstring decode(std::string_view bytes, std::mbstate_t& state) {
    constexpr auto invalid = static_cast<std::size_t>(-1);
    constexpr auto incomplete = static_cast<std::size_t>(-2);
    std::wstring text;
    text.reserve(bytes.size());
    while (!bytes.empty()) {
        const bool continues = std::mbsinit(&state) == 0;
        wchar_t character = 0;
        const std::size_t length = std::mbrtowc(&character, bytes.data(), bytes.size(), &state);
        if (length == incomplete) break;
        if (length == invalid) {
            state = {};
            // The fault may lie in the last piece, and this byte begin a good character.
            if (!continues) bytes.remove_prefix(1);
        } else {
            text += character;
            bytes.remove_prefix(std::max<std::size_t>(length, 1));
        }
    }
    return text;
}

inline bool separates_words(wchar_t character) {
    // GNU wc adds the no-break spaces and the word joiner, for which the C library has no class.
    constexpr std::wstring_view no_break = L"\u00a0\u2007\u202f\u2060";
    return std::iswspace(character) != 0 || no_break.find(character) != std::wstring_view::npos;
}

struct WordCounter {
    void add(std::wstring_view text) {
        for (const wchar_t character : text) {
            // Like wc, ignore what cannot be printed, but for tabs and line ends.
            if (std::iswprint(character) == 0 && (character < L'\t' || character > L'\r')) continue;
            const bool was_in_word = std::exchange(in_word, !separates_words(character));
            if (in_word && !was_in_word) ++words;
        }
    }

    std::uint64_t words = 0;
    bool in_word = false;
};

}  // namespace demo
