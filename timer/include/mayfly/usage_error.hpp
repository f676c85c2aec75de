#pragma once

#include <stdexcept>

namespace mayfly {

/// A call broke its contract. The message says what happened and the way out; the call changed nothing.
class UsageError : public std::logic_error {
public:
    using std::logic_error::logic_error;
};

namespace detail {

/// Throws `UsageError`. Out of line, so that a check costs its caller one branch.
[[noreturn, gnu::cold]] void misuse(const char* message);

}  // namespace detail
}  // namespace mayfly
