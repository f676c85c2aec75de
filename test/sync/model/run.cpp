// Runs a program on the library, through its public interface.

#include <chrono>
#include <ctime>
#include <stdexcept>

#include <mayfly/channel.hpp>
#include <mayfly/conditional_variable.hpp>
#include <mayfly/environment.hpp>
#include <mayfly/mutex.hpp>
#include <mayfly/routine.hpp>
#include <mayfly/select.hpp>
#include <mayfly/semaphore.hpp>
#include <mayfly/task.hpp>
#include <mayfly/testing.hpp>

#include "support/actions.hpp"
#include "trace.hpp"

namespace {
std::chrono::microseconds real_time = std::chrono::hours(1);
std::chrono::microseconds time_per_reading{};
}  // namespace

// Fairness goes by real time, even under a virtual clock. With this in place of the C library's function, a
// program can have many fairness yields or none, and has the same ones when it is replayed.
// NOLINTNEXTLINE(*-inconsistent-declaration-parameter-name): the header's names are reserved
extern "C" int clock_gettime(clockid_t /*clock*/, timespec* time) noexcept {
    real_time += time_per_reading;
    *time = {.tv_sec = real_time.count() / 1'000'000, .tv_nsec = real_time.count() % 1'000'000 * 1000};
    return 0;
}

namespace model {
namespace {

using enum Action;
using enum Outcome;

struct Failure {
    int line;
};

Result result_of(bool in_time) { return {in_time ? ok : not_ready}; }

Result result_of(mayfly::ChannelStatus status) {
    return status == mayfly::ChannelStatus::closed ? Result{closed}
                                                   : result_of(status == mayfly::ChannelStatus::ok);
}

Result result_of(const mayfly::Received<int>& received) {
    return {result_of(received.status).outcome, received.value.value_or(0)};
}

mayfly::Deadline deadline_of(const Step& step) {
    return step.seconds == for_ever ? mayfly::Deadline::never()
                                    : mayfly::Deadline::after(std::chrono::seconds(step.seconds));
}

class Runner {
public:
    explicit Runner(const Program& program) : program_(program) {
        for (int index = 0; index < primitives; ++index) {
            conditions_[index] = std::make_unique<mayfly::Conditional_variable>();
            channels_[index] = std::make_unique<mayfly::Channel<int>>(program.capacities[index]);
            semaphores_[index] = std::make_unique<mayfly::Semaphore>();
        }
    }

    Trace run() {
        auto& environment = mayfly::Environment::current();
        environment.on_error([this](const mayfly::Failure& failure) {
            try {
                std::rethrow_exception(failure.error);
            } catch (const Failure& thrown) {
                record(0, {reported, thrown.line});
            }
        });
        run(0, program_.scripts[0]);
        Trace trace = std::exchange(trace_, {});
        environment.shutdown();
        if (environment.routine_count() != 0 || bodies_.use_count() != 1)
            throw std::logic_error("a routine or its body outlived shutdown()");
        tasks_ = {};
        routines_ = {};
        environment.on_error({});
        return trace;
    }

private:
    void run(int slot, const Steps& steps) {
        for (const Step& step : steps) {
            try {
                record(step.line, attempt(slot, step));
            } catch (const mayfly::Cancelled&) {
                record(step.line, {cancelled});
                if (!step.swallows) throw;
            }
        }
    }

    Result attempt(int slot, const Step& step) {
        try {
            if (step.action <= destroy) return on_slot(slot, step);
            return step.action < with_timeout ? call(step) : around_body(slot, step);
        } catch (const Failure& failure) {
            if (step.action > destroy) throw;
            return {failed, failure.line};
        } catch (const mayfly::TimedOut&) {
            return {timed_out};
        } catch (const mayfly::TaskCancelled&) {
            return {task_cancelled};
        } catch (const mayfly::BrokenWait&) {
            return {broken};
        } catch (const mayfly::ChannelClosed&) {
            return {closed};
        } catch (const mayfly::Deadlock&) {
            return {deadlock};
        } catch (const mayfly::UsageError&) {
            return {misuse};
        }
    }

    Result on_slot(int slot, const Step& step) {
        const int target = step.target;
        const State state = state_of(target);
        if ((state == State::empty) != (step.action == start)) return {skipped};
        // Two routines that each waited for the other's clean-up would abort the process.
        if (step.action == destroy && target < slot && state != State::running) return {skipped};
        const auto body = [this, target, count = bodies_] { run(target, program_.scripts[target]); };
        if (program_.by_hand[target]) {
            mayfly::Routine& routine = routines_[target];
            switch (step.action) {
                case start: routine = mayfly::Routine(body); return {};
                case resume: routine.resume(); return {};
                case detach:
                case await_end: return {skipped};
                default: return on_handle(routine, step.action);
            }
        }
        mayfly::Task<>& task = tasks_[target];
        switch (step.action) {
            case start: task = mayfly::spawn(body); return {};
            case resume: return {skipped};
            case detach: task.detach(); return {};
            case await_end: return result_of(task.wait_until(deadline_of(step)));
            default: return on_handle(task, step.action);
        }
    }

    template <class Handle>
    static Result on_handle(Handle& handle, Action action) {
        if (action == cancel) handle.cancel();
        if (action == join) handle.join();
        if (action == destroy) const Handle destroyed = std::move(handle);
        return {};
    }

    Result call(const Step& step) {
        auto& condition = conditions_[step.target];
        auto& channel = channels_[step.target];
        auto& semaphore = semaphores_[step.target];
        const mayfly::Deadline deadline = deadline_of(step);
        switch (step.action) {
            case suspend: mayfly::this_routine::suspend(); return {};
            case yield: mayfly::this_routine::yield(); return {};
            case sleep: mayfly::sleep_until(deadline); return {not_ready};
            case fail: throw Failure{step.line};
            case wait: return result_of(condition->wait_until(deadline) == std::cv_status::no_timeout);
            case notify_one: condition->notify_one(); return {};
            case notify_all: condition->notify_all(); return {};
            case renew_condition: condition = std::make_unique<mayfly::Conditional_variable>(); return {};
            case send: return result_of(channel->send_until(step.line, deadline));
            case receive: return result_of(channel->receive_until(deadline));
            case try_send: return result_of(channel->try_send(step.line));
            case try_receive: return result_of(channel->try_receive());
            case close: channel->close(); return {};
            case renew_channel:
                channel = std::make_unique<mayfly::Channel<int>>(channel->capacity());
                return {};
            case acquire: return result_of(semaphore->try_acquire_until(deadline));
            case release: semaphore->release(); return {};
            case renew_semaphore: semaphore = std::make_unique<mayfly::Semaphore>(); return {};
            default: return select_among(step.body, deadline);
        }
    }

    Result select_among(const Steps& steps, mayfly::Deadline deadline) {
        Result result;
        std::vector<mayfly::AnyCase> cases;
        std::vector<int> offers(steps.size());
        for (const Step& step : steps) {
            int& offer = offers[cases.size()] = step.line;
            const auto happened = [&] { result = {ok, 0, step.line}; };
            const auto received = [&](std::optional<int> value) {
                result = {value ? ok : closed, value.value_or(0), step.line};
            };
            if (step.action == send)
                cases.emplace_back(mayfly::on_send(*channels_[step.target], offer, happened));
            if (step.action == receive)
                cases.emplace_back(mayfly::on_receive(*channels_[step.target], received));
            if (step.action == wait)
                cases.emplace_back(mayfly::on_notify(*conditions_[step.target], happened));
            if (step.action == acquire)
                cases.emplace_back(mayfly::on_acquire(*semaphores_[step.target], happened));
        }
        mayfly::select(cases, mayfly::on_deadline(deadline, [&] { result = {not_ready}; }));
        return result;
    }

    Result around_body(int slot, const Step& step) {
        const auto body = [&] { run(slot, step.body); };
        if (step.action == with_timeout) {
            mayfly::with_deadline(deadline_of(step), body);
        } else if (step.action == shield) {
            const mayfly::Shield shield;
            body();
        } else if (step.action == locked) {
            mayfly::Mutex& mutex = mutexes_[step.target];
            if (!mutex.try_lock_until(deadline_of(step))) return {not_ready};
            const std::lock_guard guard(mutex, std::adopt_lock);
            body();
        } else {
            try {
                const support::OnExit clean_up(body);
                throw Failure{step.line};
            } catch (const Failure&) {
                return {};
            }
        }
        return {};
    }

    [[nodiscard]] State state_of(int slot) const {
        if (routines_[slot]) return static_cast<State>(routines_[slot].state());
        return tasks_[slot] ? static_cast<State>(tasks_[slot].state()) : State::empty;
    }

    void record(int line, Result result) {
        Event event{line, result, static_cast<int>(clock_.elapsed() / std::chrono::seconds(1))};
        for (int slot = 0; slot < slots; ++slot) event.states[slot] = state_of(slot);
        for (int index = 0; index < primitives; ++index) {
            event.waiters[index] = static_cast<int>(conditions_[index]->waiters());
            event.buffered[index] = static_cast<int>(channels_[index]->size());
            event.permits[index] = static_cast<int>(semaphores_[index]->available());
        }
        trace_.push_back(event);
    }

    const Program& program_;
    const mayfly::testing::VirtualClock clock_;
    Trace trace_;
    /// Each body that has not been destroyed shares it.
    std::shared_ptr<int> bodies_ = std::make_shared<int>();
    // On the heap, so that a sanitizer sees a touch after a renewal.
    std::array<std::unique_ptr<mayfly::Conditional_variable>, primitives> conditions_;
    std::array<std::unique_ptr<mayfly::Channel<int>>, primitives> channels_;
    std::array<std::unique_ptr<mayfly::Semaphore>, primitives> semaphores_;
    std::array<mayfly::Mutex, primitives> mutexes_;
    std::array<mayfly::Task<>, slots> tasks_;
    std::array<mayfly::Routine, slots> routines_;
};

}  // namespace

Trace run(const Program& program) {
    time_per_reading = std::chrono::microseconds(program.hurried ? 500 : 0);
    // Lets the scheduler forget the pace of the program before.
    support::settle();
    return Runner(program).run();
}

}  // namespace model
