#include "diagnostics/probe.hpp"

#include <unistd.h>

#include <fstream>
#include <thread>

#include <fmt/format.h>

#include <mayfly/detail/control.hpp>

#include "kept_errno.hpp"

namespace mayfly::detail {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local std::atomic<Probe*> this_probe{nullptr};

int probe_signal() { return SIGRTMAX - 2; }  // Valgrind and QEMU keep the last two

}  // namespace

Probe::Probe() : thread_(gettid()) {
    if (this_probe != nullptr && this_probe.load()->thread_ == thread_)
        misuse("this thread has a Watchdog already");
    struct sigaction action{};
    sigaction(probe_signal(), nullptr, &action);
    if (action.sa_handler != SIG_DFL && action.sa_sigaction != on_signal) {
        misuse("a Watchdog needs the signal SIGRTMAX - 2, and the program handles or ignores it");
    }
    // The handler stays for good: a signal may still be on its way when the probe ends.
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    sigaction(probe_signal(), &action, nullptr);
    capture_.from_here();  // the unwinder's first use is not safe in a handler
    this_probe = this;
}

Probe::~Probe() {
    Probe* self = this;
    this_probe.compare_exchange_strong(self, nullptr);
}

void Probe::ask(Stall& stall) {
    call_ = blocked_call();
    if (!Interrupted::known && call_.number >= 0) return;  // the signal might cut the call short
    phase_ = Phase::asked;
    tgkill(getpid(), thread_, probe_signal());
    for (int patience = 1000; phase_ != Phase::answered; --patience) {
        if (Phase asked = Phase::asked; patience <= 0 && phase_.compare_exchange_strong(asked, Phase::quiet))
            return;
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (routine_ != stall.id) return;
    stall.name.assign(name_.data(), name_length_);
    stall.backtrace = capture_.backtrace();
}

BlockedCall Probe::blocked_call() const {
    // The number, six arguments, the stack pointer and the next instruction; or "running".
    std::ifstream file(fmt::format("/proc/self/task/{}/syscall", thread_));
    BlockedCall call;
    file >> call.number >> std::hex >> call.first_argument;
    for (int word = 0; word < 6; ++word) file >> call.stack_pointer;
    file >> call.next_instruction;
    return file ? call : BlockedCall();
}

void Probe::on_signal(int /*signal*/, siginfo_t* /*info*/, void* context) {
    const KeptErrno kept_errno;
    if (Probe* probe = this_probe) probe->answer(*static_cast<ucontext_t*>(context));
}

void Probe::answer(ucontext_t& context) noexcept {
    if (Phase asked = Phase::asked; !phase_.compare_exchange_strong(asked, Phase::answering)) return;
    // A routine that is ending may have freed its name already.
    const Control* routine = here.running;
    routine_ = routine != nullptr && routine->state == RoutineState::running ? routine->id : 0;
    if (routine_ != 0) {
        name_length_ = routine->name().copy(name_.data(), name_.size());
        capture_.from_interrupted();
    }

    // SA_RESTART does not cover sleeps and polls, and being watched must not cut one short. So the call is
    // made again, as the kernel does it for the others.
    Interrupted{context.uc_mcontext}.repeat(call_);
    phase_ = Phase::answered;
}

}  // namespace mayfly::detail
