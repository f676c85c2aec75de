#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace support {

/// Whether this build has a sanitizer, which takes memory, mappings and system calls of its own.
bool sanitized();
/// Whether this is a cross build under an emulator, which is slow and stands in for the kernel too.
bool emulated();

struct Outcome {
    /// The exit status, or minus the number of the signal that ended the program.
    int status;
    std::string out;
    std::string err;
};

/// Runs a program to its end with `input` as its standard input, blocking the thread. The first argument is
/// looked up in PATH. Start with `env` to set variables.
Outcome run_program(const std::vector<std::string>& arguments, std::string_view input = {});
/// The same for a program of this build, which may need the emulator. `variables` are NAME=value.
Outcome run_built(const std::vector<std::string>& arguments, std::vector<std::string> variables = {});

/// What this process holds now.
std::size_t count_descriptors();
std::size_t count_mappings();
std::size_t mapped_bytes();
std::size_t resident_bytes();

}  // namespace support
