#include <mayfly/offload.hpp>

#include <pthread.h>

#include <condition_variable>
#include <mutex>

#include <mayfly/detail/fork_stamp.hpp>
#include <mayfly/detail/remote_wait.hpp>

#include "quiet_thread.hpp"

namespace mayfly {
namespace detail {

/// The process's workers. One at a time is sent for, and it sends for the next if it leaves work behind, so a
/// burst of short calls wakes few threads while slow ones still get a thread each.
class [[gnu::visibility("hidden")]] WorkerPool : Pinned {
public:
    /// Never destroyed: `exit()` neither waits for workers nor pulls the pool from under them.
    static WorkerPool& instance() {
        static WorkerPool* const pool = [] {
            // In this order, because a failure brings the next call here again and handlers cannot be
            // removed.
            auto made = std::make_unique<WorkerPool>(default_limit);
            on_fork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                    [] { std::construct_at(&instance(), +instance().limit_); });
            return made.release();
        }();
        return *pool;
    }

    explicit WorkerPool(std::size_t limit) noexcept : limit_(limit) {}

    void submit(Work& work) {
        Lock lock(mutex_);
        queue_.push_back(work);
        try {
            send_for_worker(lock);
        } catch (...) {
            queue_.erase(work);
            throw;
        }
    }

    /// False if the call has started.
    bool withdraw(Work& work) noexcept {
        const Lock lock(mutex_);
        if (work.stage_ != Work::Stage::queued) return false;
        queue_.erase(work);
        return true;
    }

    /// Leaves a call that has started to its worker. False if it has ended.
    bool abandon(std::unique_ptr<Work>& work) noexcept {
        const Lock lock(mutex_);
        if (work->stage_ == Work::Stage::ended) return false;
        work.release()->stage_ = Work::Stage::abandoned;
        return true;
    }

    std::size_t limit() {
        const Lock lock(mutex_);
        return limit_;
    }

    void set_limit(std::size_t limit) {
        Lock lock(mutex_);
        limit_ = limit;
        send_for_worker(lock);
    }

private:
    using Lock = std::unique_lock<std::mutex>;

    static constexpr std::size_t default_limit = 64;
    static constexpr auto longest_idle = std::chrono::seconds(5);

    [[nodiscard]] bool has_work() const noexcept { return !queue_.empty() && running_ < limit_; }

    /// Unlocks, unless it throws, which it does only if no worker would ever come.
    void send_for_worker(Lock& lock) {
        const bool needed = coming_ == 0 && has_work();
        const bool wake = needed && idle_ != 0;
        if (wake) {
            --idle_;
            ++summons_;
            ++coming_;
        } else if (needed) {
            start_worker();
        }
        lock.unlock();
        if (wake) summoned_.notify_one();
    }

    void start_worker() {
        try {
            quiet_thread("mayfly: offload cannot start a worker thread", [this] { serve(); }).detach();
            ++coming_;
        } catch (const std::exception&) {
            if (running_ == 0) throw;
        }
    }

    void serve() noexcept {
        pthread_setname_np(pthread_self(), "mayfly-worker");
        Lock lock(mutex_);
        for (;;) {
            --coming_;
            if (has_work()) {
                run_first(lock);
                continue;
            }
            ++idle_;
            if (!summoned_.wait_for(lock, longest_idle, [this] { return summons_ != 0; })) break;
            --summons_;
        }
        --idle_;
    }

    void run_first(Lock& lock) noexcept {
        Work& work = *queue_.front();
        queue_.pop_front();
        work.stage_ = Work::Stage::running;
        // What the call borrows may have gone with its thread.
        const bool wanted = !work.waiter_->orphaned();
        ++running_;
        send_for_worker(lock);
        try {
            if (wanted) work.call();
        } catch (...) {
            work.error_ = std::current_exception();
        }

        lock.lock();
        RemoteWait* waiter = work.waiter_;
        if (std::exchange(work.stage_, Work::Stage::ended) == Work::Stage::abandoned) {
            waiter = nullptr;
            lock.unlock();
            delete &work;
            lock.lock();
        }
        // Counted before the waiter wakes, so that its next call starts no second thread.
        --running_;
        ++coming_;
        if (waiter == nullptr) return;
        lock.unlock();
        waiter->wake();
        lock.lock();
    }

    std::mutex mutex_;
    std::condition_variable summoned_;
    List<Work, &Work::links_> queue_;
    std::size_t limit_;
    std::size_t running_ = 0;
    std::size_t coming_ = 0;  // workers that are about to look at the queue
    std::size_t idle_ = 0;
    std::size_t summons_ = 0;
};

void Work::perform(std::unique_ptr<Work>* owner) {
    running().check_cancelled();
    WorkerPool& pool = WorkerPool::instance();
    RemoteWait wait("offload", RemoteWait::Cause::offload);
    waiter_ = &wait;
    pool.submit(*this);
    wait.wait(Deadline::never(), [&] {
        if (pool.withdraw(*this)) return true;
        stop_.request_stop();
        return owner != nullptr && pool.abandon(*owner);
    });
    waiter_ = nullptr;
    if (error_ != nullptr) std::rethrow_exception(error_);
}

}  // namespace detail

std::size_t offload_limit() { return detail::WorkerPool::instance().limit(); }

void set_offload_limit(std::size_t limit) {
    if (limit == 0) detail::misuse("an offload limit of zero would let no call run; give at least 1");
    detail::WorkerPool::instance().set_limit(limit);
}

}  // namespace mayfly
