#include <mayfly/completion.hpp>

#include <mayfly/cancel.hpp>

#include "loop.hpp"

namespace mayfly::detail {

void wait_while_host_runs(WaitQueue<>& queue, const char* what) {
    const Shield shield;
    Wait wait(what);
    const Clause<> woken(wait, queue);
    const Clause<> given_up(wait, Loop::current().host_stands_still);
    wait.park();
}

}  // namespace mayfly::detail
