// Turns addresses into names, with libbacktrace if the build has it.

#include "diagnostics/symbols.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <ranges>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#ifdef MAYFLY_BACKTRACE_HEADER
#include MAYFLY_BACKTRACE_HEADER
#endif

namespace mayfly {
namespace {

#ifdef MAYFLY_BACKTRACE_HEADER
/// Adds the calls at one address, innermost first.
void look_up(std::uintptr_t address, std::vector<Frame>& frames) {
    const auto ignore_error = [](void* /*data*/, const char* /*message*/, int /*error*/) {};
    static backtrace_state* const state = backtrace_create_state(nullptr, 1, ignore_error, nullptr);
    if (state == nullptr) return;
    const auto add_call = [](void* data, std::uintptr_t pc, const char* file, int line,
                             const char* function) {
        static_cast<std::vector<Frame>*>(data)->push_back(
            {pc, detail::demangle(function), file != nullptr ? file : "", line});
        return 0;
    };
    backtrace_pcinfo(state, address, add_call, ignore_error, &frames);
    if (frames.empty()) frames.push_back({address, {}, {}, 0});
    // The symbol table has the full name where debug data has only the last part, as for a lambda.
    const auto name_outermost = [](void* data, std::uintptr_t, const char* symbol, std::uintptr_t,
                                   std::uintptr_t) {
        if (symbol != nullptr) static_cast<Frame*>(data)->function = detail::demangle(symbol);
    };
    backtrace_syminfo(state, address, name_outermost, ignore_error, &frames.back());
}
#else
void look_up(std::uintptr_t /*address*/, std::vector<Frame>& /*frames*/) {}
#endif

/// The function's qualified name, without the return type that a template's has before it.
std::string_view without_return_type(std::string_view function) {
    int depth = 0;
    std::size_t start = 0;
    for (std::size_t i = 0; i < function.size() && (depth > 0 || function[i] != '('); ++i) {
        depth += static_cast<int>(function[i] == '<') - static_cast<int>(function[i] == '>');
        if (depth == 0 && function[i] == ' ') start = i + 1;
    }
    return function.substr(start);
}

/// GCC 12's demangler cannot read the names that Clang gives to constrained templates.
bool is_mangled_internal(std::string_view name) {
    if (!name.starts_with("_Z")) return false;
    name.remove_prefix(std::min(name.find_first_not_of("_ZNK"), name.size()));
    return name.starts_with("6mayfly6detail") || name.starts_with("6mayfly4Wait") ||
           name.starts_with("6mayfly9WaitQueue");
}

bool is_internal(const Frame& frame) {
    if (is_mangled_internal(frame.function)) return true;
    constexpr std::array<std::string_view, 10> prefixes{
        "mayfly::detail::", "mayfly_",     "mayfly::Wait::", "mayfly::WaitQueue<", "mayfly::Environment::",
        "_Unwind_",         "__cxa_throw", "__cxa_rethrow",  "__interceptor_",     "std::rethrow_exception"};
    const auto name = without_return_type(frame.function);
    // Inlined, a template that has a local type for an argument is left with a bare name.
    if (frame.file.find("/include/mayfly/") != std::string::npos && !name.starts_with("mayfly::"))
        return true;
    return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

/// The user's frames, and of each run of mayfly's the one that the user called.
std::vector<Frame> worth_showing(const std::vector<Frame>& frames) {
    std::vector<Frame> shown;
    std::uintptr_t internal_address = 0;
    bool in_mayfly = false;
    for (const Frame& frame : frames | std::views::reverse) {
        if (frame.address == internal_address) continue;
        if (is_internal(frame)) {
            // Only a template can have the user's code inlined into it.
            if (frame.function.find('<') == std::string::npos) internal_address = frame.address;
            continue;
        }
        const bool ours = without_return_type(frame.function).starts_with("mayfly::");
        if (!std::exchange(in_mayfly, ours) || !ours) shown.push_back(frame);
    }
    std::ranges::reverse(shown);
    return shown;
}

std::string line_for(const Frame& frame) {
    std::string line = frame.function.empty() ? fmt::format("{:#x}", frame.address) : frame.function;
    Dl_info module{};
    if (!frame.file.empty()) {
        line += fmt::format(" at {}:{}", detail::printable(frame.file), frame.line);
    } else if (dladdr(reinterpret_cast<void*>(frame.address), &module) != 0) {  // NOLINT(*-no-int-to-ptr)
        line += fmt::format(" ({}+{:#x})", detail::printable(module.dli_fname),
                            frame.address - reinterpret_cast<std::uintptr_t>(module.dli_fbase));
    }
    return line;
}

}  // namespace

std::string detail::demangle(const char* name) {
    if (name == nullptr) return {};
    // Left alone, a C function called `f` would come out as `float`.
    return std::string_view(name).starts_with("_Z") ? demangle_type(name) : name;
}

std::string detail::demangle_type(const char* name) {
    const std::unique_ptr<char, void (*)(void*)> plain(abi::__cxa_demangle(name, nullptr, nullptr, nullptr),
                                                       std::free);
    return plain ? plain.get() : name;
}

std::string detail::printable(std::string_view text) {
    const std::string quoted = fmt::format("{:?}", text);
    return quoted.substr(1, quoted.size() - 2);
}

std::vector<Frame> Backtrace::frames() const {
    std::vector<Frame> all;
    for (const std::uintptr_t address : addresses) {
        std::vector<Frame> calls;
        look_up(address, calls);
        if (calls.empty()) calls.push_back({address, {}, {}, 0});
        all.insert(all.end(), calls.begin(), calls.end());
    }
    return all;
}

std::string Backtrace::to_string() const {
    std::vector<std::string> lines;
    for (const Frame& frame : worth_showing(frames())) lines.push_back(line_for(frame));
    std::string text;
    for (auto line = lines.begin(); line != lines.end();) {
        const auto next =
            std::find_if(line, lines.end(), [&](const std::string& other) { return other != *line; });
        text += next - line > 1 ? fmt::format("    {}, {} times\n", *line, next - line)
                                : fmt::format("    {}\n", *line);
        line = next;
    }
    return text;
}

}  // namespace mayfly
