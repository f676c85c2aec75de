#pragma once

#include <concepts>
#include <future>
#include <thread>
#include <utility>

namespace support {

/// Runs `body` on a new thread, and so in a new environment. Once that thread has exited, returns the result
/// or rethrows. The caller blocks meanwhile, so `body` may use Catch2's assertions.
template <std::invocable F>
auto on_fresh_thread(F&& body) {
    std::packaged_task<std::invoke_result_t<F>()> task(std::forward<F>(body));
    auto result = task.get_future();
    std::thread(std::move(task)).join();
    return result.get();
}

}  // namespace support
