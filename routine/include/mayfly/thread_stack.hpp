#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <mayfly/detail/result.hpp>

namespace mayfly {
namespace detail {

void call_on_thread_stack(void (*function)(void*), void* argument);

}  // namespace detail

/// Calls `body` on the thread's own stack, for code that checks stack bounds or needs a deep stack, and
/// returns its result or rethrows. It is still the calling routine that runs, with its id, locals and
/// cancellation. Waits only if `body` does. Other routines then run, but whatever was on the thread's stack
/// before, such as `main` or a host loop, stands still until `body` returns.
template <std::invocable F>
std::invoke_result_t<F> on_thread_stack(F&& body) {
    detail::Result<std::invoke_result_t<F>> result;
    auto call = [&] { result.fill(std::forward<F>(body)); };
    detail::call_on_thread_stack([](void* erased) { (*static_cast<decltype(call)*>(erased))(); }, &call);
    return result.take();
}

}  // namespace mayfly
