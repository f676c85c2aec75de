#pragma once

// Standalone Asio and Boost.Asio under one name.

#ifdef MAYFLY_BOOST_ASIO
#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <mayfly/hosts/boost_asio.hpp>
namespace asio = boost::asio;
using Adapter = mayfly::BoostAsioHost;
#else
#include <asio/local/connect_pair.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/post.hpp>
#include <asio/read.hpp>
#include <asio/steady_timer.hpp>
#include <mayfly/hosts/asio.hpp>
using Adapter = mayfly::AsioHost;
#endif
