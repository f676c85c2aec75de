// Workloads that only switch. Figures are nanoseconds per operation.
#pragma once

#include "harness/runtime.hpp"

namespace bench {

/// A round trip into a routine and back. `R::resumable(body)` gives `body` a function that suspends.
template <Runtime R>
double resume(Count /*size*/) {
    Count visits = 0;
    Meter meter;
    auto routine = R::resumable([&](auto suspend) {
        while (!meter.over()) {
            ++visits;
            suspend();
        }
    });
    while (meter.next()) R::resume(routine);
    R::resume(routine);  // lets it end
    check(visits == meter.total(), "each resume runs the routine once");
    return meter.elapsed_per_operation();
}

/// One item of a generator that a range-for reads.
template <Runtime R>
double generator(Count /*size*/) {
    Meter meter;
    auto numbers = R::generate([&](auto& yield) {
        for (Count item = 0; meter.next(); ++item) yield(item);
    });
    Count sum = 0;
    for (const Count item : numbers) sum += item;
    check(sum == sum_below(meter.total()), "every item arrives once");
    return meter.elapsed_per_operation();
}

/// One yield, among `size` routines that do nothing else.
template <Runtime R>
double yield(Count size) {
    Meter meter(size);
    Count wasted = 0;
    run_crowd<R>(size, [&] {
        while (meter.next()) {
            const Count before = meter.total();
            R::yield();
            if (meter.total() == before) ++wasted;
        }
    });
    check(wasted * 10 < meter.total(), "a yield lets another routine run");
    return meter.elapsed_per_operation();
}

}  // namespace bench
