#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <type_traits>

#include <mayfly/select_case.hpp>
#include <mayfly/select_cases.hpp>

namespace mayfly {

/// Cases whose number is known only at run time, such as a `std::vector` of one kind or of `AnyCase`.
template <class R>
concept CaseRange = requires(R& cases) {
    { std::ranges::begin(cases) } -> std::random_access_iterator;
    { *std::ranges::begin(cases) } -> SelectCase;
    std::ranges::end(cases);
    std::ranges::size(cases);
};

namespace detail {

/// Where the running routine's next select over these sources starts looking.
std::size_t& next_turn(std::uintptr_t sources, std::size_t count) noexcept;

/// Stands in for `std::ranges::ref_view`, whose header adds a tenth to the time that mayfly.hpp takes.
template <CaseRange Cases>
struct CaseView {
    [[nodiscard]] auto begin() const { return std::ranges::begin(*cases); }
    [[nodiscard]] auto end() const { return std::ranges::end(*cases); }
    [[nodiscard]] std::size_t size() const { return std::ranges::size(*cases); }

    Cases* cases;
};

template <class Cases>
[[gnu::always_inline]] inline auto as_range(Cases& cases) {
    if constexpr (CaseRange<Cases>) {
        return CaseView<Cases>{std::addressof(cases)};
    } else {
        return std::span<Cases, 1>(std::addressof(cases), 1);
    }
}

/// The index of the first case in [from, to) that `test` accepts, or `to`.
template <class Test, class... Ranges>
[[gnu::always_inline]] inline std::size_t find_case(std::size_t from, std::size_t to, Test test,
                                                    Ranges... ranges) {
    std::size_t base = 0;
    std::size_t index = from;
    const auto search = [&](auto range) __attribute__((always_inline)) {
        const auto first = std::exchange(base, base + std::ranges::size(range));
        for (; index < std::min(to, base); ++index) {
            if (test(std::ranges::begin(range)[static_cast<std::ptrdiff_t>(index - first)])) return true;
        }
        return false;
    };
    return (search(ranges) || ...) ? index : to;
}

template <class Visit, class... Ranges>
[[gnu::always_inline]] inline void for_cases(Visit visit, Ranges... ranges) {
    std::size_t index = 0;
    const auto walk = [&](auto range) __attribute__((always_inline)) {
        for (auto& each : range) visit(each, index++);
    };
    (walk(ranges), ...);
}

/// Parks on every case, and returns the index of the one that ended the wait.
template <class... Ranges>
[[gnu::always_inline]] inline std::size_t park_on_cases(Ranges... ranges) {
    Wait wait("select");
    Deadline deadline = Deadline::never();
    std::size_t chosen = 0;
    std::size_t enlisted = 0;
    try {
        for_cases(
            [&](auto& each, std::size_t index) {
                const Deadline limit = each.enlist(wait);
                ++enlisted;
                if (limit.time() >= deadline.time()) return;
                deadline = limit;
                chosen = index;
            },
            ranges...);
        wait.park(deadline);
    } catch (...) {
        // A case that refused may be in another routine's select.
        for_cases([enlisted](auto& each, std::size_t index) { return index < enlisted && each.delist(); },
                  ranges...);
        throw;
    }
    for_cases([&](auto& each, std::size_t index) { chosen = each.delist() ? index : chosen; }, ranges...);
    return chosen;
}

template <class... Ranges>
[[gnu::always_inline]] inline std::size_t select_among(Ranges... ranges) {
    const std::size_t count = (std::ranges::size(ranges) + ...);
    if (count == 0) misuse("select needs at least one case");
    const auto source = [](auto range) {
        return range.size() == 0 ? 0 : reinterpret_cast<std::uintptr_t>((*range.begin()).source());
    };
    const std::uintptr_t sources = (source(ranges) + ...);
    const auto is_ready = [](auto& each) { return each.ready(); };

    std::size_t chosen = 0;
    auto choose = [&]() __attribute__((always_inline)) {
        std::size_t& turn = next_turn(sources, count);
        chosen = find_case(turn, count, is_ready, ranges...);
        if (chosen == count) {
            chosen = find_case(0, turn, is_ready, ranges...);
            if (chosen == turn)
                chosen = find_case(0, count, [](auto& each) { return each.is_default(); }, ranges...);
        }
        return chosen != count;
    };
    const auto uses = [=](const void* queue) {
        return find_case(
                   0, count, [queue](auto& each) { return each.source() == queue; }, ranges...) != count;
    };
    const auto includes = [](const void* context, const void* queue) {
        return (*static_cast<decltype(&uses)>(context))(queue);
    };
    const bool ready = detail::begin_call({includes, &uses}, choose);
    if (!ready) chosen = park_on_cases(ranges...);
    next_turn(sources, count) = chosen + 1;
    find_case(
        chosen, chosen + 1,
        [ready](auto& each) {
            if (ready) each.take();
            each.finish();
            return true;
        },
        ranges...);
    return chosen;
}

}  // namespace detail

/// Makes exactly one of the cases happen, calls its handler, and returns its index, counting through ranges.
/// Waits until one can, unless there is an `on_default`. Cases that are ready take turns from call to call.
template <class... Cases>
    requires(sizeof...(Cases) > 0) && ((SelectCase<Cases> || CaseRange<Cases>) && ...)
std::size_t select(Cases&&... cases) {  // NOLINT(*-missing-std-forward): cases are used in place
    static_assert((... && (!std::is_lvalue_reference_v<Cases> ||
                           std::move_constructible<std::decay_t<Cases>> || CaseRange<Cases>)),
                  "this on_send borrows a temporary: write it inside the select call");
    return detail::select_among(detail::as_range(cases)...);
}

}  // namespace mayfly
