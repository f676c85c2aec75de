#pragma once

#include <vector>

#include <mayfly/wait.hpp>

namespace mayfly::detail {

/// Names the one routine that a wait is for.
class WaitingFor final : public Holders {
public:
    explicit WaitingFor(const Control& routine) noexcept : routine_(routine) {}
    [[nodiscard]] std::vector<RoutineId> holders() const override;

private:
    const Control& routine_;
};

[[noreturn, gnu::cold]] void refuse_join(const Control& routine);

/// Throws `UsageError` if the running routine could never see the end of this live one.
inline void check_joinable(const Control& routine) {
    if (routine.scheduler != here.scheduler || &routine == here.running) refuse_join(routine);
}

/// Parks until the routine ends, or until a generator that had to wait yields its item.
[[gnu::always_inline]] inline bool watch(Control& routine, const char* what, Deadline deadline) {
    const WaitingFor holder(routine);
    return routine.watchers.wait(what, deadline, {}, &holder);
}

/// False if the deadline came first. The caller keeps the control block in memory.
[[gnu::always_inline]] inline bool wait_for_end(Control& routine, Deadline deadline) {
    if (ready_now([&] { return routine.ended(); })) return true;
    check_joinable(routine);
    while (!routine.ended()) {
        if (!watch(routine, "join", deadline)) return false;
    }
    return true;
}

}  // namespace mayfly::detail
