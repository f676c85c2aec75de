#pragma once

#include <asio/async_result.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/system_error.hpp>

#include <mayfly/detail/asio.hpp>

namespace mayfly {
namespace detail {

struct StandaloneAsio {
    using Context = asio::io_context;
    using Descriptor = asio::posix::stream_descriptor;
    using Signal = asio::cancellation_signal;
    using ErrorCode = asio::error_code;
    using SystemError = asio::system_error;
    static constexpr auto terminal = asio::cancellation_type::terminal;
};

}  // namespace detail

/// Runs this thread's routines inside a standalone Asio `io_context`, which only this thread may run. While
/// attached it keeps `run()` going. The context may end first.
using AsioHost = detail::AsioHost<detail::StandaloneAsio>;

}  // namespace mayfly

template <class... Values>
class asio::async_result<mayfly::UseRoutine, void(Values...)>
    : public mayfly::detail::AsioResult<mayfly::detail::StandaloneAsio, std::decay_t<Values>...> {};
