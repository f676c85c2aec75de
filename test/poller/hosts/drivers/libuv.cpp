#include <mayfly/hosts/libuv.hpp>

#include <cstdlib>

#include "host.hpp"

namespace hosts {
namespace {

struct Timer : uv_timer_t {
    Callback callback;
};

void close_handle(uv_handle_t* handle, void* /*unused*/) {
    if (uv_is_closing(handle) != 0) return;
    uv_close(handle, [](uv_handle_t* closed) {
        if (closed->type == UV_TIMER) delete reinterpret_cast<Timer*>(closed);
    });
}

class Libuv final : public Host {
public:
    Libuv() { uv_loop_init(&loop_); }

    ~Libuv() override {
        uv_walk(&loop_, close_handle, nullptr);
        uv_run(&loop_, UV_RUN_DEFAULT);
        if (uv_loop_close(&loop_) != 0) std::abort();
    }

    std::shared_ptr<void> attach() override { return std::make_shared<mayfly::LibuvHost>(&loop_); }

    void iterate(bool block) override { uv_run(&loop_, block ? UV_RUN_ONCE : UV_RUN_NOWAIT); }

    void after(std::chrono::milliseconds delay, Callback callback) override {
        const auto fire = [](uv_timer_t* timer) {
            close_handle(reinterpret_cast<uv_handle_t*>(timer), nullptr);
            static_cast<Timer*>(timer)->callback();
        };
        auto* timer = new Timer{{}, std::move(callback)};
        uv_timer_init(&loop_, timer);
        uv_update_time(&loop_);
        uv_timer_start(timer, fire, delay.count(), 0);
    }

    bool run_dry() override { return uv_run(&loop_, UV_RUN_DEFAULT) == 0; }

private:
    uv_loop_t loop_{};
};

}  // namespace

std::unique_ptr<Host> make_host() { return std::make_unique<Libuv>(); }

}  // namespace hosts
