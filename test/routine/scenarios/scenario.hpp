#pragma once

#include <linux/filter.h>

#include <string_view>
#include <vector>

/// Something that needs a process of its own. It prints what it sees, and process_test.cpp judges.
struct Scenario {
    Scenario(std::string_view name, void (*play)()) noexcept;
};

/// Installs a seccomp filter on this process, for good.
void filter_system_calls(std::vector<sock_filter> rules);
