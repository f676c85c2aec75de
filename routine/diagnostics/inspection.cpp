#include "diagnostics/inspection.hpp"

#include <iterator>
#include <map>
#include <string_view>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "diagnostics/symbols.hpp"
#include "diagnostics/unwind.hpp"
#include "extras.hpp"
#include "loan.hpp"
#include "report.hpp"
#include "scheduler.hpp"

namespace mayfly::detail {
namespace {

Backtrace backtrace_of(const Control& routine) {
    if (routine.ended()) return routine.extras != nullptr ? routine.extras->throw_site : Backtrace();
    Capture capture;
    if (routine.started()) capture.from(routine);
    return capture.backtrace();
}

/// Asks each primitive once, and keeps its first few holders: many waiters may be held up by many.
class HolderLists {
public:
    const std::vector<RoutineId>& of(const Holders& primitive) {
        constexpr std::size_t most_named = 10;
        const auto [entry, is_new] = lists_.try_emplace(&primitive);
        std::vector<RoutineId>& ids = entry->second;
        if (is_new) ids = primitive.holders();
        ids.resize(std::min(ids.size(), most_named));
        return ids;
    }

private:
    std::map<const Holders*, std::vector<RoutineId>> lists_;
};

RoutineInfo info_of(const Control& routine, const Wait* wait, HolderLists& holders, bool with_high_water) {
    RoutineInfo info;
    info.id = routine.id;
    info.name = routine.name();
    info.state = routine.state;
    info.cancelled = routine.cancel_requested && !routine.ended();
    info.spawned_at = routine.spawned_at;
    info.backtrace = backtrace_of(routine);
    if (routine.state == RoutineState::failed) info.error = failure_of(routine).what();
    if (wait != nullptr) {
        info.state = RoutineState::waiting;
        info.waits_on = wait->what();
        info.has_deadline = routine.armed();
        if (wait->holders() != nullptr) info.held_up_by = holders.of(*wait->holders());
    }
    const Loan* lent = find_loan(&Loan::lender, routine);
    if (lent != nullptr && (info.state == RoutineState::running || info.state == RoutineState::ready)) {
        info.state = RoutineState::waiting;
        info.waits_on = "the end of on_thread_stack";
        info.held_up_by = {lent->borrower->id};
    }
    if (routine.kind == Kind::thread) return info;
    if (!routine.has_stack && !routine.ended()) info.stack_size = routine.pool->stack_size();
    if (routine.has_stack) {
        const Loan* taken = find_loan(&Loan::borrower, routine);
        const Stack& own = *(taken != nullptr ? taken->lender->stack : routine.stack);
        info.stack_size = own.pool->stack_size();
        if (with_high_water) info.stack_high_water = own.slab->high_water(own);
    }
    return info;
}

std::string status_of(const RoutineInfo& routine) {
    std::string text = routine.waits_on.empty() ? std::string(to_string(routine.state))
                                                : "waiting on " + printable(routine.waits_on);
    if (!routine.held_up_by.empty())
        text += fmt::format(", held up by routine {}", fmt::join(routine.held_up_by, ", routine "));
    if (routine.has_deadline) text += ", with a deadline";
    if (routine.state == RoutineState::failed) text += fmt::format(", not joined: {:?}", routine.error);
    if (routine.cancelled) text += ", cancelled";
    return text;
}

/// Routines that stand at one place: a line each for the first few, then the others' ids, and one backtrace.
void describe(std::string& text, const std::vector<const RoutineInfo*>& group, std::string_view calls) {
    constexpr std::size_t most_named = 20;
    const auto out = std::back_inserter(text);
    const RoutineInfo& first = *group.front();
    if (group.size() > 1) fmt::format_to(out, "{} routines at one place:\n", group.size());
    for (std::size_t i = 0; i < std::min(group.size(), most_named); ++i) {
        fmt::format_to(out, "{}: {}\n", label(group[i]->id, group[i]->name), status_of(*group[i]));
    }
    if (group.size() > most_named) {
        fmt::format_to(out, "and {} more, with ids from {} to {}\n", group.size() - most_named,
                       group[most_named]->id, group.back()->id);
    }
    if (first.spawned_at.line() != 0) {
        fmt::format_to(out, "  spawned at {}:{}\n", printable(first.spawned_at.file_name()),
                       first.spawned_at.line());
    }
    text += calls;
}

}  // namespace

std::vector<RoutineInfo> inspect(const Scheduler& scheduler, const Wait* ended_wait, bool with_high_water) {
    std::vector<RoutineInfo> all;
    HolderLists holders;
    const auto add = [&](const Control& routine) {
        all.push_back(info_of(routine,
                              &routine == here.running && ended_wait != nullptr ? ended_wait : routine.wait,
                              holders, with_high_water));
    };
    all.reserve(scheduler.live_routines + 1);
    add(*scheduler.thread_routine);
    for (const Control& routine : scheduler.routines) {
        if (!routine.ended() || (routine.error != nullptr && !routine.error_delivered)) add(routine);
    }
    return all;
}

std::string dump(const Scheduler& scheduler, const Wait* ended_wait) {
    const auto all = inspect(scheduler, ended_wait, false);
    using Place =
        std::tuple<std::string_view, RoutineState, std::string_view, std::uint_least32_t, std::string_view>;
    std::map<Place, std::size_t> index;
    // By what is shown: the library's own frames differ with the way that each routine took to the switch.
    std::map<Backtrace, std::string> shown;
    std::vector<std::vector<const RoutineInfo*>> groups;
    for (const RoutineInfo& routine : all) {
        const auto [calls, is_unseen] = shown.try_emplace(routine.backtrace);
        if (is_unseen) calls->second = routine.backtrace.to_string();
        const Place place{calls->second, routine.state, routine.waits_on, routine.spawned_at.line(),
                          routine.spawned_at.file_name()};
        const auto [entry, is_new] = index.try_emplace(place, groups.size());
        if (is_new) groups.emplace_back();
        groups[entry->second].push_back(&routine);
    }
    std::string text;
    for (const auto& group : groups) describe(text, group, shown.at(group.front()->backtrace));
    return text;
}

}  // namespace mayfly::detail
