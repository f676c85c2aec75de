// libuv has no queue of its own, so these are what its users write: a locked container and `uv_async_send`.

#include <uv.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <utility>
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

double file_write(Count size) {
    std::string data = line_of(size);
    const int file = open(scratch_file(1).c_str(), O_WRONLY);
    const uv_buf_t buffer = uv_buf_init(data.data(), static_cast<unsigned>(size));
    return repeat("the data is written", [&] {
        uv_fs_t request;
        uv_fs_write(uv_default_loop(), &request, file, &buffer, 1, 0, uv_fs_req_cleanup);
        return uv_run(uv_default_loop(), UV_RUN_DEFAULT) == 0 && request.result == size;
    });
}

double look_up(Count port) {
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    return repeat("the name is found", [&] {
        uv_getaddrinfo_t request;
        const auto found = [](uv_getaddrinfo_t* /*request*/, int /*status*/, addrinfo* list) {
            uv_freeaddrinfo(list);
        };
        uv_getaddrinfo(uv_default_loop(), &request, found, "localhost", std::to_string(port).c_str(), &hints);
        return uv_run(uv_default_loop(), UV_RUN_DEFAULT) == 0 && request.retcode == 0;
    });
}

double signal(Count /*size*/) {
    static int arrived = 0;
    uv_signal_t handle;
    uv_signal_init(uv_default_loop(), &handle);
    uv_signal_start(&handle, [](uv_signal_t* /*handle*/, int number) { arrived = number; }, SIGUSR1);
    return repeat("the signal arrives", [] {
        return raise(SIGUSR1) == 0 && uv_run(uv_default_loop(), UV_RUN_ONCE) != 0 &&
               std::exchange(arrived, 0) == SIGUSR1;
    });
}

double turn(Count hooks) {
    static Count calls = 0;
    std::vector<uv_check_t> handles(static_cast<std::size_t>(hooks));
    for (uv_check_t& handle : handles) {
        uv_check_init(uv_default_loop(), &handle);
        uv_check_start(&handle, [](uv_check_t* /*handle*/) { ++calls; });
    }
    return repeat("each hook runs once", [&] {
        return uv_run(uv_default_loop(), UV_RUN_NOWAIT) != 0 && std::exchange(calls, 0) == hooks;
    });
}

double thread_with_loop(Count /*size*/) {
    return repeat("the loop runs", [] {
        bool ran = false;
        std::thread([&] {
            uv_loop_t loop;
            ran = uv_loop_init(&loop) == 0 && uv_run(&loop, UV_RUN_NOWAIT) == 0 && uv_loop_close(&loop) == 0;
        }).join();
        return ran;
    });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
    using namespace bench;
    return run_program(argc, argv,
                       {{"post", post<Mailbox>},
                        {"post_large", post<Mailbox, 64>},
                        {"offload", offload},
                        {"thread_channel", thread_channel<Queue>},
                        {"many_senders", many_senders<Queue>},
                        {"file_write", file_write},
                        {"look_up", look_up},
                        {"signal", signal},
                        {"turn", turn},
                        {"thread_with_loop", thread_with_loop}});
}
