#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <new>
#include <source_location>
#include <string_view>

#include <mayfly/detail/thread_state.hpp>
#include <mayfly/options.hpp>
#include <mayfly/timer_heap.hpp>
#include <mayfly/wait_queue.hpp>

namespace mayfly::detail {

class Region;
class StackPool;
struct Extras;
struct Stack;

/// A `job` is a callback that has yet to get its routine.
enum class Kind : std::uint8_t { thread, routine, generator, task, child, callback, job };

/// An event that the scheduler runs when it reaches the front of the due-now lane.
class Runnable : public TimerEvent {
public:
    explicit Runnable(Kind kind) noexcept : kind(kind) {}

    [[nodiscard]] bool is_routine() const noexcept { return kind != Kind::job; }

    Kind kind;
    bool has_stack = false;
    std::uint16_t uncaught_exceptions = 0;  // while it is off the thread
    void* stack_pointer = nullptr;          // null unless this is a routine that has started
};

/// A routine's control block. It lives off the stack, so that it can outlast it and sits densely in the
/// cache. Subclasses add the body and its result.
class Control : public Runnable {
public:
    // NOLINTNEXTLINE(*-member-init): `admit` sets the rest
    explicit Control(Kind kind) noexcept : Runnable(kind) {}
    ~Control() override {
        if (extras != nullptr) [[unlikely]] {
            delete_extras();
        }
    }

    static void* operator new(std::size_t size);  // NOLINT(*-new-delete-overloads): it pairs with the next
    static void operator delete(void* block, std::size_t size) noexcept;
    static void* operator new(std::size_t size, std::align_val_t align) {
        return ::operator new(size, align);
    }
    static void operator delete(void* block, std::align_val_t align) noexcept {
        ::operator delete(block, align);
    }

    /// Calls the body unless `skip`, and destroys it either way.
    virtual void run(bool skip) = 0;
    /// Runs last on the routine's own stack, and may wait. With `unheld`, nobody can take the result.
    virtual void conclude(bool /*unheld*/) noexcept {}

    [[nodiscard]] bool ended() const noexcept { return state >= RoutineState::finished; }
    [[nodiscard]] bool started() const noexcept { return stack_pointer != nullptr; }
    [[nodiscard]] bool keeps_stack() const noexcept {
        return kind == Kind::routine || kind == Kind::generator;
    }
    [[nodiscard]] std::string_view name() const noexcept;

    void check_cancelled() {
        if (may_be_cancelled) [[unlikely]] {
            throw_if_cancelled();
        }
    }

    /// Gives the routine its id, name and a reserved stack, and queues it unless it is to be resumed.
    void admit(const Options& options, std::source_location where) {
        spawned_at = where;
        if (options.name.empty() && options.stack_size == 0) {
            admit_with_defaults();
        } else {
            admit_with(options);
        }
    }
    /// Makes a cancellation that reaches the routine end its wait or suspension.
    void interrupt() noexcept;
    /// Switches to the routine until it suspends, yields, waits or ends.
    void resume();
    void request_cancel();
    /// Cancels the routine and unwinds it now, unless it is running. Shielded.
    void unwind() noexcept;
    /// Throws the routine's exception, which thereby counts as delivered.
    [[noreturn]] void rethrow();

    /// Call before each throw of `Cancelled`. Names a routine that keeps swallowing it.
    void count_cancel() noexcept;

    /// Cuts the last tie to the thread, of a routine that has no live frames.
    void leave_thread() noexcept;

    void unref() noexcept {
        if (--references != 0) return;
        if (scheduler == nullptr && error == nullptr) [[likely]] {
            delete this;
        } else {
            destroy();
        }
    }

    RoutineState state = RoutineState::created;
    bool may_be_cancelled = false;  // the routine or one of its regions is, though maybe held back
    bool cancel_requested = false;
    bool ended_by_cancel = false;
    bool error_delivered = false;
    bool readied_by_cancel = false;  // it was created or suspended, so its owner may still resume it
    std::uint8_t cancels_thrown = 0;
    std::uint32_t references = 1;
    int saved_errno = 0;

    Scheduler* scheduler = nullptr;  // null once the routine needs nothing more of its thread
    Control* resumer = nullptr;
    Wait* wait = nullptr;
    Region* region = nullptr;  // the innermost
    union {
        StackPool* pool;  // until it has a stack
        Stack* stack;
    };
    RoutineId id;
    std::source_location spawned_at;
    Links<Control> siblings;
    WaitQueue<> watchers;  // woken at the end, and by a generator's item that no resumer sees
    std::exception_ptr error;
    Extras* extras = nullptr;

private:
    void expired(TimerHeap& heap) noexcept final;
    void prefetch() const noexcept final;
    [[gnu::cold]] void throw_if_cancelled();
    void resume_otherwise();
    void destroy() noexcept;
    void delete_extras() const noexcept;
    void admit_with_defaults();
    void admit_with(const Options& options);
    void enrol(Scheduler& owner) noexcept;
    [[nodiscard]] bool starts_queued() const noexcept { return kind == Kind::task || kind == Kind::child; }
};

}  // namespace mayfly::detail
