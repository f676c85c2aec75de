#include <mayfly/usage_error.hpp>

#include <string>

namespace mayfly::detail {

void misuse(const char* message) { throw UsageError(std::string("mayfly: ") + message); }

}  // namespace mayfly::detail
