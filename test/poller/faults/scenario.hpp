#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <exception>
#include <source_location>
#include <string_view>

#include <mayfly/mayfly.hpp>

#include "support/injector/injector.hpp"

using namespace std::chrono_literals;

namespace sweep {

/// What the sweep does around a scenario, which always has a thread of its own.
enum class Stage : std::uint8_t {
    usual,       ///< makes the environment, with an error handler, before any fault; then calls `shutdown()`
    bare,        ///< nothing
    abandoning,  ///< nothing, and routines are left live, which keeps their memory for good
};

/// A small program. It may end with an exception, if that names the fault that it met.
struct Scenario {
    Scenario(std::string_view name, void (*play)(), Stage stage = Stage::usual) noexcept;

    void (*play)();
    Stage stage;
};

/// What a scenario throws on purpose. It needs no memory.
struct Planned : std::exception {
    [[nodiscard]] const char* what() const noexcept override { return "planned"; }
};

/// Too long for a string to hold in place.
inline constexpr std::string_view long_text = "a text that a string must allocate for";
inline constexpr mayfly::Options named{.name = long_text};

[[noreturn]] inline void fail() { throw Planned(); }

/// Ends the process unless it holds.
void expect(bool holds, std::source_location where = std::source_location::current());
/// Ends the process unless the exception names a fault of this run.
void expect_fault(const std::exception_ptr& error);
/// Ends the process unless the library has written `text` to stderr in this run.
void expect_said(std::string_view text, std::source_location where = std::source_location::current());
/// Lets every later call succeed.
void end_fault();
[[nodiscard]] bool met_fault();
/// How many failures the error handler has had: `Planned` ones, and faults.
[[nodiscard]] int reported();
/// A path at which the scenario may keep a file.
[[nodiscard]] const char* scratch_path();

/// Calls `step` and, if it fails, ends the fault and calls it again. So a step that fails must lose nothing.
template <std::invocable Step>
auto insist(Step step) {
    try {
        return step();
    } catch (const std::exception&) {
        expect_fault(std::current_exception());
        end_fault();
        return step();
    }
}

/// Expects `step` to throw `Error`. Any other exception passes.
template <class Error, std::invocable Step>
void expect_thrown(Step step, std::source_location where = std::source_location::current()) {
    try {
        step();
    } catch (const Error&) {
        return;
    }
    expect(false, where);
}

}  // namespace sweep
