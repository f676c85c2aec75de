#pragma once

#include <array>
#include <string>
#include <vector>

#include <mayfly/process.hpp>

namespace mayfly::detail {

/// This side of a child's standard input, output and error.
using ChildPipes = std::array<PipeStream, 3>;

/// Starts a program, and fills in the pipes that were asked for.
pid_t launch(const std::vector<std::string>& arguments, const ProcessOptions& options, ChildPipes& pipes);

/// Throws `std::system_error`: "cannot <verb> <program>".
[[noreturn]] void process_failed(int error, std::string_view verb, std::string_view program,
                                 std::string_view detail = {});

}  // namespace mayfly::detail
