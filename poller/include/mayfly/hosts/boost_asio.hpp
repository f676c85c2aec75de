#pragma once

#include <boost/asio/async_result.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/system/system_error.hpp>

#include <mayfly/detail/asio.hpp>

namespace mayfly {
namespace detail {

struct BoostAsio {
    using Context = boost::asio::io_context;
    using Descriptor = boost::asio::posix::stream_descriptor;
    using Signal = boost::asio::cancellation_signal;
    using ErrorCode = boost::system::error_code;
    using SystemError = boost::system::system_error;
    static constexpr auto terminal = boost::asio::cancellation_type::terminal;
};

}  // namespace detail

/// Runs this thread's routines inside a Boost.Asio `io_context`, which only this thread may run. While
/// attached it keeps `run()` going. The context may end first.
using BoostAsioHost = detail::AsioHost<detail::BoostAsio>;

}  // namespace mayfly

template <class... Values>
class boost::asio::async_result<mayfly::UseRoutine, void(Values...)>
    : public mayfly::detail::AsioResult<mayfly::detail::BoostAsio, std::decay_t<Values>...> {};
