#pragma once

namespace mayfly::detail {

class Control;
class Scheduler;

/// What inline code needs of the thread's environment.
struct ThreadState {
    Control* running;
    Scheduler* scheduler;
    int yielding_calls;  // see `share_thread`
    int slices_left;     // until the next look at the clock
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState here;

[[gnu::cold]] void create_environment();

/// Whether `exit()` is destroying globals, which it does on its caller's thread, whoever owns them.
[[gnu::cold]] bool process_is_exiting() noexcept;

/// The running routine. The first use in a thread makes its environment, which can throw.
inline Control& running() {
    if (here.running == nullptr) [[unlikely]] {
        create_environment();
    }
    return *here.running;
}

}  // namespace mayfly::detail
