#include "either_asio.hpp"
#include "host.hpp"

namespace hosts {
namespace {

class Asio final : public Host {
public:
    std::shared_ptr<void> attach() override { return std::make_shared<Adapter>(context_); }

    void iterate(bool block) override {
        if (context_.stopped()) context_.restart();
        block ? context_.run_one() : context_.poll_one();
    }

    void after(std::chrono::milliseconds delay, Callback callback) override {
        const auto timer = std::make_shared<asio::steady_timer>(context_, delay);
        timer->async_wait([timer, callback = std::move(callback)](const auto& /*error*/) { callback(); });
    }

    void post(Callback callback) override { asio::post(context_, std::move(callback)); }

    bool run_dry() override { return context_.run() != 0; }

    void wait_for_timer(std::chrono::milliseconds delay) override {
        asio::steady_timer(context_, delay).async_wait(mayfly::use_routine);
    }

private:
    asio::io_context context_;
};

}  // namespace

std::unique_ptr<Host> make_host() { return std::make_unique<Asio>(); }

}  // namespace hosts
