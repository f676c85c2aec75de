// Catch2's main, and a listener that gives each test a clean environment.

#ifdef MAYFLY_CATCH2_V3
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
using ListenerBase = Catch::EventListenerBase;
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
using ListenerBase = Catch::TestEventListenerBase;
#endif

#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include <mayfly/environment.hpp>

namespace {

int unhandled_failures = 0;

class CleanEnvironment : public ListenerBase {
public:
    using ListenerBase::ListenerBase;

    void testCaseStarting(const Catch::TestCaseInfo& test) override {
        mayfly::Environment::current().on_error([name = test.name](const mayfly::Failure& failure) {
            ++unhandled_failures;
            std::fprintf(stderr, "FAILED: unhandled in \"%s\": %s\n", name.c_str(), failure.what().c_str());
        });
    }

    void testCaseEnded(const Catch::TestCaseStats& /*stats*/) override {
        mayfly::Environment::current().shutdown();
    }
};

/// A filter for each line of the list of tests that this build cannot run, if it has one.
std::vector<std::string> exclusions() {
    std::vector<std::string> filters;
    std::ifstream list(LEFT_OUT);
    for (std::string line; std::getline(list, line);) {
        if (!line.empty() && !line.starts_with('#')) filters.push_back("~" + line + "*");
    }
    return filters;
}

}  // namespace

CATCH_REGISTER_LISTENER(CleanEnvironment)

int main(int argc, char** argv) {
    const auto filters = exclusions();
    std::vector<const char*> arguments(argv, argv + argc);
    for (const std::string& filter : filters) arguments.push_back(filter.c_str());
    return Catch::Session().run(static_cast<int>(arguments.size()), arguments.data()) != 0 ||
                   unhandled_failures != 0
               ? 1
               : 0;
}
