#include "process_exit.hpp"

#include <unwind.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

#include <mayfly/detail/fork_stamp.hpp>

#include "extras.hpp"
#include "report.hpp"

namespace mayfly::detail {
namespace {

std::atomic<bool> exiting{false};

bool called_by_exit() noexcept {
    bool found = false;
    _Unwind_Backtrace(
        [](_Unwind_Context* frame, void* result) {
            if (_Unwind_GetRegionStart(frame) != reinterpret_cast<_Unwind_Ptr>(&std::exit))
                return _URC_NO_REASON;
            *static_cast<bool*>(result) = true;
            return _URC_NORMAL_STOP;
        },
        &found);
    return found;
}

/// Lives as long as the routine's control block does.
struct Unclaimed : Pinned {
    explicit Unclaimed(Control& routine);
    ~Unclaimed();

    Control& routine;
    ForkStamp origin;
    Links<Unclaimed> links{};
};

constinit std::mutex mutex;
constinit List<Unclaimed, &Unclaimed::links> unclaimed;

Unclaimed::Unclaimed(Control& routine) : routine(routine) {
    constexpr auto unlock = [] { mutex.unlock(); };
    [[maybe_unused]] static const bool registered = (on_fork([] { mutex.lock(); }, unlock, unlock), true);
    const std::lock_guard guard(mutex);
    unclaimed.push_back(*this);
}

Unclaimed::~Unclaimed() {
    const std::lock_guard guard(mutex);
    unclaimed.erase(*this);
}

void print_once(Control& routine) noexcept {
    if (!std::exchange(routine.error_delivered, true) && routine.error != nullptr) print(failure_of(routine));
}

// After the destructors of globals, which may be the handles.
[[gnu::destructor]] void report_unclaimed() noexcept {
    const std::lock_guard guard(mutex);
    for (const Unclaimed& each : unclaimed) {
        if (!each.origin.inherited()) print_once(each.routine);
    }
}

}  // namespace

void watch_for_exit() noexcept {
    [[maybe_unused]] static const int registered = std::atexit([] { exiting = true; });
}

// A static that was made after the first environment is destroyed before the flag is set.
bool process_is_exiting() noexcept { return exiting || called_by_exit(); }

void report_at_exit_unless_claimed(Control& routine) noexcept try {
    Extras::of(routine).unclaimed = std::make_shared<Unclaimed>(routine);
} catch (const std::exception&) {
    print_once(routine);
}

}  // namespace mayfly::detail
