#include <mayfly/routine_local.hpp>

#include <algorithm>

#include "extras.hpp"

namespace mayfly::detail {
namespace {

template <std::predicate<const Extras::Local&> Match>
Extras::Local* find(Match match) {
    if (here.running == nullptr || here.running->extras == nullptr) return nullptr;
    auto& locals = here.running->extras->locals;
    const auto found = std::ranges::find_if(locals, match);
    return found != locals.end() ? &*found : nullptr;
}

// A weak key keeps its address from being reused, so addresses tell keys apart.
Extras::Local* find(const std::shared_ptr<void>& key) {
    return find([&](const Extras::Local& local) { return local.key_address == key.get(); });
}

void erase(Extras::Local& local) {
    // Destroyed after the erase: its destructor may use another local.
    const auto value = std::move(local.value);
    auto& locals = here.running->extras->locals;
    locals.erase(locals.begin() + (&local - locals.data()));
}

}  // namespace

void* find_local(const std::shared_ptr<void>& key) noexcept {
    const Extras::Local* local = find(key);
    return local != nullptr ? local->value.get() : nullptr;
}

void* add_local(const std::shared_ptr<void>& key, std::shared_ptr<void> value) {
    // Values whose variable has gone would otherwise pile up in a long-lived routine.
    while (auto* stale = find([](const Extras::Local& local) { return local.key.expired(); })) erase(*stale);
    auto& locals = Extras::of(running()).locals;
    locals.push_back({.key = key, .key_address = key.get(), .value = std::move(value)});
    return locals.back().value.get();
}

void erase_local(const std::shared_ptr<void>& key) noexcept {
    if (Extras::Local* local = find(key)) erase(*local);
}

}  // namespace mayfly::detail
