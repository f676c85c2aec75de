#include <mayfly/dump_on_signal.hpp>

#include <atomic>
#include <thread>

#include <fmt/format.h>

#include "kept_errno.hpp"
#include "loop.hpp"
#include "report.hpp"

namespace mayfly {
namespace {

class Target final : detail::Inbox::Source {
public:
    explicit Target(detail::Loop& loop)
        : inbox_(loop.inbox()),
          job_(detail::Job::create(loop.scheduler, [] { detail::warn(Environment::current().dump()); })) {
        inbox_->add(*this);
    }
    ~Target() override { inbox_->remove(*this); }

    void signal() noexcept {
        if (inbox_->inherited()) return;
        signalled_ = true;
        inbox_->alert();
    }

private:
    [[nodiscard]] bool awaited() const noexcept override { return false; }
    void collect() noexcept override {
        if (signalled_.exchange(false)) job_->schedule(Deadline::at_once());
    }

    std::shared_ptr<detail::Inbox> inbox_;
    detail::JobOwner job_;
    std::atomic<bool> signalled_{false};
};

std::atomic<Target*> target{nullptr};
std::atomic<int> handlers_running{0};

void on_signal(int /*signal*/) {
    const detail::KeptErrno kept_errno;
    ++handlers_running;
    if (Target* current = target) current->signal();
    --handlers_running;
}

}  // namespace

DumpOnSignal::DumpOnSignal(int signal) : signal_(signal) {
    detail::Loop& loop = detail::Loop::current();
    const bool valid = signal != SIGKILL && signal != SIGSTOP && sigaction(signal, nullptr, &previous_) == 0;
    if (!valid || (previous_.sa_handler != SIG_DFL && previous_.sa_handler != SIG_IGN)) {
        throw UsageError(
            fmt::format("mayfly: cannot dump on signal {}: it has a handler, or cannot have one", signal));
    }
    auto made = std::make_unique<Target>(loop);
    if (Target* none = nullptr; !target.compare_exchange_strong(none, made.get())) {
        detail::misuse("the process has a DumpOnSignal already");
    }
    static_cast<void>(made.release());  // NOLINT(*-unused-return-value): `target` has it

    struct sigaction action{};
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
}

DumpOnSignal::~DumpOnSignal() {
    sigaction(signal_, &previous_, nullptr);
    const std::unique_ptr<Target> ended(target.exchange(nullptr));
    while (handlers_running != 0) std::this_thread::yield();
}

}  // namespace mayfly
