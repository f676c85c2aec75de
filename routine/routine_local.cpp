#include <mayfly/routine_local.hpp>

#include <vector>

#include "extras.hpp"

namespace mayfly::detail {
namespace {

Locals* own_locals() {
    return here.running != nullptr && here.running->extras != nullptr ? &here.running->extras->locals
                                                                      : nullptr;
}

}  // namespace

void* Locals::find(const Key& key) const noexcept {
    const auto found = by_key_.find(key.get());
    return found != by_key_.end() ? found->second.value.get() : nullptr;
}

void* Locals::add(const Key& key, std::shared_ptr<void> value) {
    if (by_key_.size() >= next_sweep_) erase_stale();
    const auto [entry, is_new] = by_key_.try_emplace(key.get(), Local{key, key.get(), std::move(value), {}});
    if (is_new) by_age_.push_back(entry->second);
    return entry->second.value.get();
}

void Locals::erase(const void* key_address) noexcept {
    // The value is destroyed last, with this node.
    if (const auto node = by_key_.extract(key_address)) by_age_.erase(node.mapped());
}

void Locals::clear() noexcept {
    while (const Local* newest = by_age_.back()) erase(newest->key_address);
}

void Locals::erase_stale() {
    // Values whose variable has gone would otherwise pile up in a long-lived routine.
    std::vector<Local> stale;
    for (const Local& local : by_age_) {
        if (local.key.expired()) stale.push_back({local.key, local.key_address, {}, {}});
    }
    for (const Local& local : stale) erase(local.key_address);
    // Less often as they grow, so that adding one takes constant time on average.
    next_sweep_ = by_key_.size() + (by_key_.size() / 8);
}

void* find_local(const std::shared_ptr<void>& key) noexcept {
    const Locals* locals = own_locals();
    return locals != nullptr ? locals->find(key) : nullptr;
}

void* add_local(const std::shared_ptr<void>& key, std::shared_ptr<void> value) {
    return Extras::of(running()).locals.add(key, std::move(value));
}

void erase_local(const std::shared_ptr<void>& key) noexcept {
    if (Locals* locals = own_locals()) locals->erase(key.get());
}

}  // namespace mayfly::detail
