// Workloads that create routines.
#pragma once

#include <array>

#include "harness/runtime.hpp"

namespace bench {

/// Nanoseconds to spawn and join one task.
template <Runtime R>
double spawn_singly(Count /*size*/) {
    Count runs = 0;
    auto body = [&] { ++runs; };
    Meter meter;
    while (meter.next()) R::spawn(body).join();
    check(runs == meter.total(), "every task runs once");
    return meter.elapsed_per_operation();
}

/// Nanoseconds per task, when `size` are spawned and then all joined.
template <Runtime R>
double spawn_batch(Count size) {
    Count runs = 0;
    auto body = [&] { ++runs; };
    Crowd<R> crowd;
    Meter meter(size);
    while (meter.next(size)) {
        crowd.spawn(size, body);
        crowd.join();
    }
    check(runs == meter.total(), "every task runs once");
    return meter.elapsed_per_operation();
}

/// A routine of the skynet tree. A leaf reports its number, and any other the sum from its ten children.
/// Children are detached, as in Go: the peers keep a joinable child's stack until the join.
template <Runtime R>
struct SkynetNode {
    static constexpr Count fan_out = 10;

    struct Tally {
        Count pending = 0;
        Count sum = 0;
        R::Condition complete;
    };

    Count first_leaf = 0;
    Count leaves = 0;
    Tally* parent = nullptr;

    void operator()() const {
        const Count sum = leaves == 1 ? first_leaf : sum_of_children();
        parent->sum += sum;
        if (--parent->pending == 0) parent->complete.notify_one();
    }

    [[nodiscard]] Count sum_of_children() const {
        const Count share = leaves / fan_out;
        Count next_leaf = first_leaf;
        Tally tally;
        std::array<SkynetNode, fan_out> children;
        for (auto& child : children) {
            child = {.first_leaf = next_leaf, .leaves = share, .parent = &tally};
            next_leaf += share;
            ++tally.pending;
            R::spawn_detached(child);
        }
        while (tally.pending > 0) tally.complete.wait();
        return tally.sum;
    }
};

/// Nanoseconds per leaf of a skynet tree. It has `size` leaves, rounded up to a power of ten.
template <Runtime R>
double skynet(Count size) {
    Count leaves = SkynetNode<R>::fan_out;
    while (leaves < size) leaves *= SkynetNode<R>::fan_out;
    Meter meter;
    while (meter.next(leaves)) {
        const SkynetNode<R> root{.first_leaf = 0, .leaves = leaves};
        check(root.sum_of_children() == sum_below(leaves), "the root gets the sum of the leaves");
    }
    return meter.elapsed_per_operation();
}

/// Bytes per routine, with `size` parked. It has no warm-up, which would leave the stacks in a pool.
template <Runtime R>
double memory(Count size) {
    const Count before = bytes_in_use();
    return among_parked<R>(
        size, [](auto& release) { release.wait(); },
        [&] { return static_cast<double>(bytes_in_use() - before) / static_cast<double>(size); });
}

}  // namespace bench
