#pragma once

namespace mayfly::detail {

/// Lets the select cases at what the primitives keep private.
struct CaseAccess {
    static auto& waiters(auto& primitive) noexcept { return primitive.waiters_; }
    static auto& senders(auto& channel) noexcept { return channel.senders_; }
    static auto& receivers(auto& channel) noexcept { return channel.receivers_; }
    static bool can_send(auto& channel) { return channel.can_send(); }
    static bool can_receive(auto& channel) { return channel.can_receive(); }
    static auto put(auto& channel, auto& value) { return channel.put(value); }
    static void take(auto& channel, auto& value) { channel.take(value); }
};

}  // namespace mayfly::detail
