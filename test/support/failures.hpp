#pragma once

#include <string>
#include <utility>
#include <vector>

#include <mayfly/environment.hpp>

namespace support {

using Strings = std::vector<std::string>;

/// Takes the place of this thread's error handler while it lives, and keeps what it is given.
class Failures : mayfly::detail::Pinned {
public:
    Failures()
        : previous_(mayfly::Environment::current().on_error(
              [this](const mayfly::Failure& failure) { all.push_back(failure); })) {}
    ~Failures() { mayfly::Environment::current().on_error(std::move(previous_)); }

    /// Each failure's `what()`, in the order reported.
    [[nodiscard]] Strings messages() const {
        Strings messages;
        messages.reserve(all.size());
        for (const mayfly::Failure& failure : all) messages.push_back(failure.what());
        return messages;
    }

    std::vector<mayfly::Failure> all;

private:
    mayfly::ErrorHandler previous_;
};

}  // namespace support
