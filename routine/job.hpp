#pragma once

#include <mayfly/detail/callback.hpp>
#include <mayfly/detail/control.hpp>
#include <mayfly/timer.hpp>

namespace mayfly::detail {

/// A callback as an event: a timer, a post or a turn hook. It gets a routine only when its turn comes, so a
/// pending one costs no stack. It starts out owned, and deletes itself once it is disowned and idle.
class Job final : public Runnable {
public:
    /// Touches no environment, so any thread may make one.
    explicit Job(Callback callback) noexcept : Runnable(Kind::job), callback_(std::move(callback)) {}

    static JobOwner create(Scheduler& scheduler, Callback callback);
    /// Throws now, not when a callback comes due, if there is no stack to run callbacks on.
    static void keep_stack_in_hand(Scheduler& scheduler);

    /// For a post: joins the lane, and is disowned.
    void run_once(Scheduler& scheduler) noexcept;
    /// Makes it a timer, which `shutdown()` cancels.
    void set_timing(Clock::duration delay, bool repeats);
    [[nodiscard]] Clock::duration delay() const noexcept { return delay_; }
    [[nodiscard]] bool repeats() const noexcept { return repeats_; }
    [[nodiscard]] bool pending() const noexcept { return pending_; }
    [[nodiscard]] Scheduler* scheduler() const noexcept { return scheduler_; }

    /// Replaces any pending call. One that comes due during a call waits for that call's end.
    void schedule(Deadline deadline) noexcept;
    void unschedule() noexcept;
    void disown() noexcept;
    /// What destroying the handle does.
    void drop() noexcept;

    /// The routine for a call that is due; null if the call has to be put off.
    Control* make_runner() noexcept;

    static void cancel_timers(Scheduler& scheduler) noexcept;
    /// Keeps the beat of a repeating timer when the clock is set forward or back.
    void shift(Clock::duration span) noexcept { due_at_ = saturating_add(due_at_, span); }
    /// For thread exit.
    void abandon() noexcept;

    Links<Job> siblings{};
    Links<Job> put_off_links{};

    /// A few spent jobs, kept for reuse: memory that one thread allocates and another frees is slow.
    class Spares : detail::Pinned {
    public:
        ~Spares() {
            while (count_ != 0) delete &pop();
        }

        [[nodiscard]] std::size_t size() const noexcept { return count_; }
        void swap(Spares& other) noexcept {
            std::swap(jobs_, other.jobs_);
            std::swap(count_, other.count_);
        }
        /// A job that ends up in `home`, which must outlast its call. If this throws, it has not taken
        /// `callback`.
        Job& make(Callback& callback, Spares& home);

    private:
        friend Job;

        Job& pop() noexcept;

        List<Job, &Job::siblings> jobs_;
        std::size_t count_ = 0;
    };

private:
    class Runner;

    void attach(Scheduler& scheduler) noexcept;
    void expired(TimerHeap& heap) noexcept override;
    void arm(Deadline deadline) noexcept;
    void wait_without_heap() noexcept;
    void put_off() noexcept;
    void leave_put_off() noexcept;
    void call_begins(Control& runner) noexcept;
    void call_ended() noexcept;
    void delete_if_spent() noexcept;

    Callback callback_;
    Scheduler* scheduler_ = nullptr;
    Control* runner_ = nullptr;
    Spares* home_ = nullptr;
    Clock::time_point due_at_;
    Clock::duration delay_{};
    bool is_timer_ = false;
    bool repeats_ = false;
    bool owned_ = true;
    bool pending_ = false;
    bool overdue_ = false;
    bool put_off_ = false;
    bool warned_ = false;
    bool unarmed_ = false;  // in the lane, for want of room in the heap
};

}  // namespace mayfly::detail
