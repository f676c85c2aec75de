// libuv has no queue of its own, so these are what its users write: a locked container and `uv_async_send`.

#include <uv.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "workloads.hpp"

namespace bench {
namespace {

class Mailbox {
public:
    Mailbox() {
        uv_async_init(uv_default_loop(), &async_,
                      [](uv_async_t* async) { static_cast<Mailbox*>(async->data)->run_all(); });
        async_.data = this;
    }

    void post(std::function<void()> callback) {
        {
            const std::lock_guard guard(mutex_);
            posted_.push_back(std::move(callback));
        }
        uv_async_send(&async_);
    }
    void close() {
        post([] { uv_stop(uv_default_loop()); });
    }
    static void serve() { uv_run(uv_default_loop(), UV_RUN_DEFAULT); }

private:
    void run_all() {
        {
            const std::lock_guard guard(mutex_);
            running_.swap(posted_);
        }
        for (const auto& callback : running_) callback();
        running_.clear();
    }

    uv_async_t async_{};
    std::mutex mutex_;
    std::vector<std::function<void()>> posted_;
    std::vector<std::function<void()>> running_;
};

struct Caller {
    void call() {
        if (!meter->next()) return;
        request.data = this;
        uv_queue_work(
            uv_default_loop(), &request, [](uv_work_t* work) { ++static_cast<Caller*>(work->data)->answers; },
            [](uv_work_t* work, int /*status*/) {
                auto& self = *static_cast<Caller*>(work->data);
                check(self.answers == ++self.calls, "the call ran");
                self.call();
            });
    }

    Meter* meter;
    uv_work_t request{};
    Count calls = 0;
    Count answers = 0;
};

double offload(Count size) {
    Meter meter(size);
    std::vector<Caller> callers(static_cast<std::size_t>(size), Caller{.meter = &meter});
    for (Caller& caller : callers) caller.call();
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    return meter.elapsed_per_operation();
}

/// The receiver waits in its loop, and the sender on a condition variable.
class Queue {
public:
    explicit Queue(Count capacity) : capacity_(static_cast<std::size_t>(capacity)) {
        uv_async_init(uv_default_loop(), &async_, [](uv_async_t* /*async*/) {});
    }

    void send(Count item) {
        {
            std::unique_lock lock(mutex_);
            room_.wait(lock, [this] { return items_.size() < capacity_; });
            items_.push_back(item);
        }
        uv_async_send(&async_);
    }

    void close() {
        const std::lock_guard guard(mutex_);
        closed_ = true;
        uv_async_send(&async_);
    }

    std::optional<Count> receive() {
        for (;; uv_run(uv_default_loop(), UV_RUN_ONCE)) {
            std::unique_lock lock(mutex_);
            if (items_.empty() && closed_) return std::nullopt;
            if (items_.empty()) continue;
            const Count item = items_.front();
            items_.pop_front();
            lock.unlock();
            room_.notify_one();
            return item;
        }
    }

private:
    uv_async_t async_{};
    std::mutex mutex_;
    std::condition_variable room_;
    std::deque<Count> items_;
    std::size_t capacity_;
    bool closed_ = false;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(
        argc, argv,
        {{"post", post<Mailbox>}, {"offload", offload}, {"thread_channel", thread_channel<Queue>}});
}
