#include <mayfly/select.hpp>

#include <array>

#include "scheduler.hpp"

namespace mayfly::detail {
namespace {

struct Turn {
    std::uint64_t key;
    std::size_t next;
};

// One counter for the thread would fall into step with selects that alternate, and starve a case.
constinit thread_local std::array<Turn, 64> turns{};
constinit thread_local std::uint64_t random_state = 0;

constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;

}  // namespace

std::size_t& next_turn(std::uintptr_t sources, std::size_t count) noexcept {
    const std::uint64_t key = (sources + (here.running->id << 40) + count) * golden_ratio;
    Turn& turn = turns[key >> 58];
    if (turn.key != key) [[unlikely]] {
        // Its turn has been forgotten, so any fixed start could starve a case too.
        random_state = (random_state * 6364136223846793005U) + 1442695040888963407U;
        turn = {.key = key, .next = turn.key == 0 ? 0 : (random_state >> 33) % count};
    }
    // Addresses differ from run to run, and a replay must not.
    if (auto& explorer = here.scheduler->explorer) [[unlikely]] {
        turn.next = explorer->choose(count);
    }
    if (turn.next >= count) turn.next = 0;
    return turn.next;
}

}  // namespace mayfly::detail
