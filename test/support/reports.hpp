#pragma once

#include <sstream>
#include <string>

namespace support {

/// A dump or report without its indented lines, the backtraces and spawn sites that differ between builds.
inline std::string headlines(const std::string& report) {
    std::istringstream lines(report);
    std::string kept;
    for (std::string line; std::getline(lines, line);) {
        if (!line.starts_with("  ")) kept += line + '\n';
    }
    return kept;
}

}  // namespace support
