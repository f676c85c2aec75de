#pragma once

// Everything that needs no optional dependency.

#include <mayfly/buffered.hpp>
#include <mayfly/cancel.hpp>
#include <mayfly/channel.hpp>
#include <mayfly/clock.hpp>
#include <mayfly/conditional_variable.hpp>
#include <mayfly/environment.hpp>
#include <mayfly/errors.hpp>
#include <mayfly/event.hpp>
#include <mayfly/event_loop.hpp>
#include <mayfly/future.hpp>
#include <mayfly/generator.hpp>
#include <mayfly/host_link.hpp>
#include <mayfly/latch.hpp>
#include <mayfly/manual_clock.hpp>
#include <mayfly/mutex.hpp>
#include <mayfly/offload.hpp>
#include <mayfly/pipe.hpp>
#include <mayfly/poller.hpp>
#include <mayfly/readiness.hpp>
#include <mayfly/routine.hpp>
#include <mayfly/routine_local.hpp>
#include <mayfly/scope.hpp>
#include <mayfly/select.hpp>
#include <mayfly/semaphore.hpp>
#include <mayfly/stream.hpp>
#include <mayfly/task.hpp>
#include <mayfly/testing.hpp>
#include <mayfly/this_routine.hpp>
#include <mayfly/thread_stack.hpp>
#include <mayfly/timer.hpp>
#include <mayfly/timer_heap.hpp>
#include <mayfly/wait.hpp>
#include <mayfly/waker.hpp>
