#include "harness/meter.hpp"

#include <ctime>
#include <fstream>
#include <string>

namespace bench {
namespace {

constexpr std::chrono::milliseconds warm_up_length{40};
constexpr std::chrono::milliseconds timed_length{100};

}  // namespace

bool Meter::checkpoint() {
    if (pass_ == Pass::over) return false;
    const auto length = pass_ == Pass::warm_up ? warm_up_length : timed_length;
    if (total_ - start_.operations >= least_operations_ && Clock::now() - start_.wall >= length) {
        if (pass_ == Pass::timed) {
            end_ = read();
            pass_ = Pass::over;
            return false;
        }
        start_ = read();
        pass_ = Pass::timed;
    }
    // Checkpoints thin out, so that the timed pass reads the clock only a few dozen times.
    next_checkpoint_ = total_ + (total_ / 16) + 1;
    return true;
}

Meter::Reading Meter::read() const {
    const std::chrono::duration<std::clock_t, std::ratio<1, CLOCKS_PER_SEC>> cpu{std::clock()};
    return {.wall = Clock::now(), .cpu = cpu, .operations = total_};
}

double Meter::per_operation(Nanoseconds time) const {
    return time.count() / static_cast<double>(end_.operations - start_.operations);
}

Count bytes_in_use() {
    std::ifstream status("/proc/self/status");
    Count kibibytes = 0;
    for (std::string word; status >> word;) {
        Count value = 0;
        if ((word == "VmRSS:" || word == "VmPTE:") && status >> value) kibibytes += value;
    }
    return kibibytes * 1024;
}

}  // namespace bench
