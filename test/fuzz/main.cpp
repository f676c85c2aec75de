// usage: fuzz --target=NAME [libFuzzer's flags and corpus folders]

#include <cstdlib>
#include <map>
#include <ranges>

#include <fmt/ranges.h>

#include "target.hpp"

namespace {

void (*chosen)(fuzz::Input&) = nullptr;

auto& targets() {
    static std::map<std::string_view, decltype(chosen)> all;
    return all;
}

}  // namespace

fuzz::Target::Target(std::string_view name, void (*check)(Input&)) noexcept {
    targets().emplace(name, check);
}

void fuzz::expect(bool holds, std::source_location where) {
    if (holds) return;
    fmt::print(stderr, "the property at {}:{} does not hold\n", where.file_name(), where.line());
    std::abort();
}

// NOLINTBEGIN(*-identifier-naming, *-non-const-parameter, *-internal-linkage): libFuzzer's interface
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
    constexpr std::string_view flag = "--target=";
    for (const std::string_view argument : std::span(*argv, static_cast<std::size_t>(*argc))) {
        if (argument.starts_with(flag) && targets().contains(argument.substr(flag.size())))
            chosen = targets().at(argument.substr(flag.size()));
    }
    if (chosen != nullptr) return 0;
    fmt::print(stderr, "give {} and one of: {}\n", flag, fmt::join(targets() | std::views::keys, ", "));
    std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    fuzz::Input input({reinterpret_cast<const char*>(data), size});
    chosen(input);
    return 0;
}
// NOLINTEND(*-identifier-naming, *-non-const-parameter, *-internal-linkage)
