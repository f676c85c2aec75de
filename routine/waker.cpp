#include <mayfly/waker.hpp>

#include "scheduler.hpp"

namespace mayfly {

WaitQueue<>* Waker::queue() const {
    if (serial_ == 0) return nullptr;
    if (thread_ != std::this_thread::get_id()) {
        detail::misuse("a Waker was used on another thread; send it back with LoopHandle::post");
    }
    const detail::Scheduler* scheduler = detail::here.scheduler;
    if (scheduler == nullptr || slot_ >= scheduler->waker_slots.size()) return nullptr;
    const detail::WakerSlot& slot = scheduler->waker_slots[slot_];
    return slot.serial == serial_ ? slot.queue : nullptr;
}

bool Waker::pending() const {
    const WaitQueue<>* open = queue();
    return open != nullptr && !open->empty();
}

bool Waker::wake() const {
    WaitQueue<>* open = queue();
    return open != nullptr && open->wake_one();
}

WakerClause::WakerClause(Wait& wait) : clause_(wait, queue_) {
    auto& scheduler = detail::Scheduler::current();
    auto& slots = scheduler.waker_slots;
    if (scheduler.free_waker_slot == SIZE_MAX) {
        slots.push_back({.queue = nullptr, .serial = 0, .next_free = SIZE_MAX});
        scheduler.free_waker_slot = slots.size() - 1;
    }
    waker_.slot_ = scheduler.free_waker_slot;
    waker_.serial_ = scheduler.new_id();
    waker_.thread_ = std::this_thread::get_id();
    detail::WakerSlot& slot = slots[waker_.slot_];
    slot.queue = &queue_;
    slot.serial = waker_.serial_;
    scheduler.free_waker_slot = slot.next_free;
}

WakerClause::~WakerClause() {
    if (waker_.queue() == nullptr) return;  // the environment has gone
    detail::Scheduler& scheduler = *detail::here.scheduler;
    scheduler.waker_slots[waker_.slot_] = {
        .queue = nullptr, .serial = 0, .next_free = scheduler.free_waker_slot};
    scheduler.free_waker_slot = waker_.slot_;
}

}  // namespace mayfly
