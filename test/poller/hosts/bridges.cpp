// Callbacks and C++20 coroutines.

#include <coroutine>
#include <functional>
#include <stdexcept>
#include <thread>

#include <mayfly/mayfly.hpp>

#include "host_loop.hpp"
#include "support/catch.hpp"
#include "support/fresh_thread.hpp"

using namespace mayfly;
using hosts::loop;

namespace {

// NOLINTBEGIN(*-identifier-naming, *-to-static): the language asks for these names, as members

/// A coroutine that starts at once, and whose frame this object owns.
class Coroutine : detail::Pinned {
public:
    struct promise_type {
        Coroutine get_return_object() {
            return Coroutine(std::coroutine_handle<promise_type>::from_promise(*this));
        }
        std::suspend_never initial_suspend() noexcept { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { error = std::current_exception(); }
        std::exception_ptr error;
    };

    ~Coroutine() { handle_.destroy(); }
    [[nodiscard]] bool done() const { return handle_.done(); }
    void rethrow() const {
        if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
    }

private:
    explicit Coroutine(std::coroutine_handle<promise_type> handle) : handle_(handle) {}
    std::coroutine_handle<promise_type> handle_;
};

/// Hands the suspended coroutine out, and gives what `result` does once it is resumed.
template <class T>
struct Parked {
    [[nodiscard]] bool await_ready() const { return false; }
    // A copy: another thread may resume the coroutine, and so destroy this object, during the call.
    void await_suspend(std::coroutine_handle<> handle) const { std::function{on_suspend}(handle); }
    [[nodiscard]] T await_resume() const { return result(); }

    std::function<void(std::coroutine_handle<>)> on_suspend;
    std::function<T()> result;
};

// NOLINTEND(*-identifier-naming, *-to-static)

/// `Handle` is a task, or a reference to one.
template <class Handle>
Coroutine store(Handle task, int& result) {
    result = co_await static_cast<Handle&&>(task);
}

Coroutine add_in_turn(int& sum) {
    for (int term = 1; term <= 3; ++term) {
        auto task = spawn([term] { return term; });
        sum += co_await task;
        sleep_for(1us);
    }
}

Task<int> spawn_sleeper(Clock::duration span) {
    return spawn([span] {
        sleep_for(span);
        return 7;
    });
}

void resume_soon(std::coroutine_handle<> handle) { loop().handle().post(handle); }

}  // namespace

TEST_CASE("a callback's arguments become the result: none, one or a tuple") {
    wait_for_callback([](const auto& done) { loop().handle().post(done); });
    CHECK(*wait_for_callback<std::unique_ptr<int>>(
              [](const auto& done) { done(std::make_unique<int>(1)); }) == 1);
    const auto [number, text] = wait_for_callback<int, std::string>(
        [](const auto& done) { loop().handle().post([done] { done(2, "two"); }); });
    CHECK(number == 2);
    CHECK(text == "two");
}

TEST_CASE("only a callback's first call counts") {
    CHECK(wait_for_callback<int>([](const auto& done) {
              done(1);
              done(2);
          }) == 1);
}

TEST_CASE("a callback from a wait that has ended does not end the next") {
    const testing::VirtualClock clock;
    std::function<void(int)> stale;
    std::function<void(int)> fresh;
    auto waiter = spawn([&] {
        CHECK_THROWS_AS(
            with_timeout(20ms, [&] { wait_for_callback<int>([&](const auto& done) { stale = done; }); }),
            TimedOut);
        return wait_for_callback<int>([&](const auto& done) { fresh = done; });
    });
    loop().loop();
    stale(1);
    this_routine::yield();
    CHECK_FALSE(waiter.done());
    fresh(2);
    CHECK(waiter.join() == 2);
}

TEST_CASE("a value that arrives between a cancel and the routine's next turn is not lost") {
    void* user_data = nullptr;
    auto waiter = spawn(
        [&] { return wait_for_callback<int>([&](const auto& done) { user_data = done.to_pointer(); }); });
    this_routine::yield();
    waiter.cancel();
    Completion<int>::from_pointer(user_data)(5);
    CHECK(waiter.join() == 5);
}

TEST_CASE("nothing runs before an operation starts, yet callbacks that come at once share the thread") {
    long turns = 0;
    const auto other = spawn([&] {
        for (;; this_routine::yield()) ++turns;
    });
    bool overtaken = false;
    while (turns < 3) {
        wait_for_callback([&, before = turns](const auto& done) {
            overtaken = overtaken || turns != before;
            done();
        });
    }
    CHECK_FALSE(overtaken);
}

TEST_CASE("a cancelled routine starts no operation") {
    bool started = false;
    CHECK_THROWS_AS(with_timeout(0s, [&] { wait_for_callback([&](const auto&) { started = true; }); }),
                    TimedOut);
    CHECK_FALSE(started);
}

TEST_CASE("a callback that is dropped breaks the wait, and a throwing start passes through") {
    CHECK_THROWS_AS(wait_for_callback([](const auto&) {}), BrokenWait);
    CHECK_THROWS_WITH(wait_for_callback([](const auto&) { throw std::runtime_error("refused"); }), "refused");
}

TEST_CASE("another thread may call back only if the waiter said so") {
    const auto refused = [](const auto& done) {
        support::on_fresh_thread([&] { CHECK_THROWS_WITH(done(1), contains("any_thread")); });
        done(2);
    };
    CHECK(wait_for_callback<int>(refused) == 2);

    std::jthread caller;
    CHECK(wait_for_callback<int>([&](const auto& done) { caller = std::jthread(done, 3); },
                                 CalledFrom::any_thread) == 3);
    const auto dropped = [&](auto done) { caller = std::jthread([done = std::move(done)] {}); };
    CHECK_THROWS_AS(wait_for_callback(dropped, CalledFrom::any_thread), BrokenWait);
}

TEST_CASE("a callback outlives its waiter and its loop, and keeps neither alive") {
    std::function<void()> late;
    support::on_fresh_thread([&] {
        auto waiter =
            spawn([&] { wait_for_callback([&](const auto& done) { late = done; }, CalledFrom::any_thread); });
        this_routine::yield();
        waiter.cancel();
        loop().loop();
    });
    CHECK_NOTHROW(late());
}

TEST_CASE("a coroutine awaits a task's result or exception") {
    int result = 0;
    const auto fine = store(spawn_sleeper(1ms), result);
    const auto failing = store(spawn([]() -> int { throw std::runtime_error("failed"); }), result);
    CHECK_FALSE(fine.done());
    loop().loop();
    CHECK(result == 7);
    CHECK_THROWS_WITH(failing.rethrow(), "failed");
    CHECK_THROWS_AS(store(Task<int>(), result).rethrow(), UsageError);
}

TEST_CASE("a coroutine does not suspend for a task that has ended") {
    int result = 0;
    auto task = spawn_sleeper(0ms);
    task.wait();
    CHECK(store<Task<int>&>(task, result).done());
    CHECK(result == 7);
}

TEST_CASE("a coroutine that a task has resumed may wait, and await again") {
    int sum = 0;
    const auto adder = add_in_turn(sum);
    loop().loop();
    CHECK(adder.done());
    CHECK(sum == 6);
}

TEST_CASE("destroying a suspended coroutine ends the task that it owns, and spares one that it borrows") {
    int result = 0;
    auto borrowed = spawn_sleeper(1ms);
    store(spawn_sleeper(1h), result);
    store<Task<int>&>(borrowed, result);
    CHECK(Environment::current().routine_count() == 1);
    CHECK(borrowed.join() == 7);
    CHECK(result == 0);
}

TEST_CASE("a coroutine hears that its task was cancelled") {
    int result = 0;
    auto task = spawn_sleeper(1h);
    const auto waiter = store<Task<int>&>(task, result);
    SECTION("by shutdown") { Environment::current().shutdown(); }
    SECTION("by dropping its handle") {
        task = {};
        loop().loop();
    }
    CHECK_THROWS_AS(waiter.rethrow(), TaskCancelled);
}

TEST_CASE("a routine waits for an awaitable's result or exception") {
    await(std::suspend_never());
    const Parked<std::string> text{resume_soon, [] { return "text"; }};
    CHECK(await(text) == "text");
    CHECK(*await(Parked<std::unique_ptr<int>>{resume_soon, [] { return std::make_unique<int>(4); }}) == 4);
    CHECK_THROWS_WITH(await(Parked<void>{resume_soon, [] { throw std::runtime_error("failed"); }}), "failed");
    CHECK(await(spawn_sleeper(1ms)) == 7);
}

TEST_CASE("an awaitable may be resumed on another thread") {
    std::jthread resumer;
    const auto elsewhere = [&](std::coroutine_handle<> handle) { resumer = std::jthread(handle); };
    CHECK(await(Parked<std::thread::id>{elsewhere, std::this_thread::get_id}) != std::this_thread::get_id());
}

TEST_CASE("an awaitable outlives a cancelled wait, and is freed when it finishes") {
    const auto witness = std::make_shared<int>();
    std::coroutine_handle<> suspended;
    auto waiter = spawn([&] { await(Parked<void>{[&](auto handle) { suspended = handle; }, [witness] {}}); });
    this_routine::yield();
    waiter = {};
    CHECK(witness.use_count() == 2);
    suspended.resume();
    CHECK(witness.use_count() == 1);
}
