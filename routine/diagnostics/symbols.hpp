#pragma once

#include <string>
#include <string_view>

#include <mayfly/backtrace.hpp>

namespace mayfly::detail {

/// A function's name as written; empty for null.
std::string demangle(const char* name);
/// The same for `std::type_info::name`.
std::string demangle_type(const char* name);
/// Escapes whatever could break a line or steer a terminal.
std::string printable(std::string_view text);

}  // namespace mayfly::detail
