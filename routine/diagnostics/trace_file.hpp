#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include <mayfly/options.hpp>

namespace mayfly::detail {

/// Writes a timeline in the Trace Event format. Events come in order of time, which is in microseconds.
class TraceFile {
public:
    /// The track of the loop itself.
    static constexpr RoutineId loop = UINT64_MAX;

    explicit TraceFile(std::string path);

    /// `routine` gets the thread. The slice before ends, for the reason given.
    void run(double time, RoutineId routine, std::string_view reason);
    void wake(double time, RoutineId waker, RoutineId routine);
    /// Ends the last slice, names the tracks and closes the file.
    void close(double time, const std::unordered_map<RoutineId, std::string_view>& names);

private:
    struct Track {
        std::size_t number;
        std::size_t arrow = 0;  // that awaits the routine's next slice
    };

    Track& track(RoutineId routine);
    void slice(RoutineId routine, double start, double end, std::string_view name, std::string_view reason);
    void write(std::string_view event);
    [[noreturn]] void fail() const;

    std::string path_;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
    std::unordered_map<RoutineId, Track> tracks_;
    std::optional<RoutineId> running_;
    double since_ = 0;
    std::size_t arrows_ = 0;
    bool empty_ = true;
};

}  // namespace mayfly::detail
