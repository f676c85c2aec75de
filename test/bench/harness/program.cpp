#include "harness/program.hpp"

#include <charconv>
#include <cstdlib>
#include <iostream>
#include <optional>
#include <system_error>
#include <vector>

namespace bench {
namespace {

constexpr int status_wrong_result = 1;
constexpr int status_bad_arguments = 2;
constexpr int status_refused = 3;

std::optional<Count> parse_size(std::string_view text) {
    Count size = 0;
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), size);
    if (error != std::errc{} || rest != text.end() || size < 1) return std::nullopt;
    return size;
}

}  // namespace

int run_program(int argc, char** argv, const Workloads& workloads) {
    const std::vector<std::string_view> arguments(argv, std::next(argv, argc));
    if (arguments.size() == 2 && arguments[1] == "--list") {
        for (const auto& [name, workload] : workloads) std::cout << name << '\n';
        return EXIT_SUCCESS;
    }
    const auto size = arguments.size() == 3 ? parse_size(arguments[2]) : std::nullopt;
    if (!size || !workloads.contains(arguments[1])) {
        std::cerr << "give a workload and a size of 1 or more; --list names the workloads\n";
        return status_bad_arguments;
    }
    try {
        std::cout << workloads.at(arguments[1])(*size) << '\n';
    } catch (const std::system_error& error) {
        std::cerr << error.what() << '\n';
        return status_refused;
    }
    return EXIT_SUCCESS;
}

void wrong_result(std::string_view promise) {
    std::cerr << "wrong result: expected that " << promise << '\n';
    std::_Exit(status_wrong_result);
}

}  // namespace bench
