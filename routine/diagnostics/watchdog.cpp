#include <mayfly/watchdog.hpp>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include <fmt/format.h>

#include "diagnostics/observer.hpp"
#include "diagnostics/probe.hpp"
#include "held_time.hpp"
#include "quiet_thread.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly {
namespace detail {

/// The watched thread counts beats; the watchdog's own thread notices when they stop.
class Monitor final : Observer {
public:
    Monitor(Watchdog::Handler handler, Clock::duration limit)
        : handler_(std::move(handler)),
          limit_(limit),
          thread_(quiet_thread("mayfly: a Watchdog cannot start its thread", [this] { watch(); })) {}

    ~Monitor() { thread_ends(); }

    /// A forked child has no watchdog thread, and that thread's locks may be held.
    [[nodiscard]] bool inherited() const noexcept { return origin_.inherited(); }

private:
    void switched(const Control& /*from*/, const Control* to) noexcept override {
        holder_.store(to != nullptr ? to->id : 0, std::memory_order_relaxed);
        served_loop();
    }

    void served_loop() noexcept override {
        beats_.store(beats_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    }

    void thread_ends() noexcept override {
        if (!thread_.joinable()) return;
        holder_ = 0;
        {
            const std::lock_guard guard(mutex_);
            stopping_ = true;
        }
        stop_.notify_one();
        thread_.join();
    }

    /// False once it is time to stop.
    bool pause() {
        std::unique_lock lock(mutex_);
        return !stop_.wait_for(lock, std::min<Clock::duration>(limit_ / 4, std::chrono::seconds(1)),
                               [this] { return stopping_; });
    }

    void watch() {
        std::uint64_t seen = beats_;
        auto since = real_now();
        auto knock_time = since;
        bool knocked = false;
        bool reported = false;
        while (pause()) {
            const auto now = real_now();
            const RoutineId holder = holder_;
            if (const std::uint64_t beats = beats_; beats != seen || holder == 0) {
                seen = beats;
                since = now;
                knocked = false;
                reported = false;
            } else if (!knocked) {
                // A routine that sleeps in a nested host loop holds nothing up, and will answer.
                if (now - since < limit_ / 2) continue;
                driver_.knock();
                knocked = true;
                knock_time = now;
            } else if (now - knock_time >= limit_ / 2 && !std::exchange(reported, true)) {
                report_stall({.id = holder, .name = {}, .backtrace = {}, .held = now - since});
            }
        }
    }

    void report_stall(Stall stall) noexcept try {
        probe_.ask(stall);
        if (handler_) {
            handler_(stall);
        } else {
            warn(stall.to_string());
        }
    } catch (...) {
        warn_of("the watchdog's handler failed", std::current_exception());
    }

    Watchdog::Handler handler_;
    Clock::duration limit_;
    ForkStamp origin_;
    Driver& driver_ = *here.scheduler->driver;
    Probe probe_;
    std::atomic<RoutineId> holder_{here.running->id};
    std::atomic<std::uint64_t> beats_{0};
    std::mutex mutex_;
    std::condition_variable stop_;
    bool stopping_ = false;
    std::thread thread_;
};

void DropMonitor::operator()(Monitor* monitor) const noexcept {
    if (!monitor->inherited()) delete monitor;
}

}  // namespace detail

std::string Stall::to_string() const {
    return fmt::format(
        "mayfly: {} has held its thread for {} ms; let it wait or call checkpoint(), or offload the work\n{}",
        detail::label(id, name), std::chrono::floor<std::chrono::milliseconds>(held).count(),
        backtrace.to_string());
}

Watchdog::Watchdog(Handler handler, Clock::duration limit) {
    if (limit < std::chrono::milliseconds(1)) detail::misuse("a Watchdog's limit must be 1 ms or more");
    monitor_.reset(new detail::Monitor(std::move(handler), limit));
}

}  // namespace mayfly
