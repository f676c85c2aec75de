#pragma once

#include <cstddef>
#include <map>
#include <memory>

#include <mayfly/detail/block_allocator.hpp>
#include <mayfly/detail/list.hpp>
#include <mayfly/detail/pinned.hpp>

namespace mayfly::detail {

/// One routine's values of `RoutineLocal` variables. A value's destructor may wait, or use another local.
class Locals : Pinned {
public:
    using Key = std::shared_ptr<void>;

    [[nodiscard]] void* find(const Key& key) const noexcept;
    void* add(const Key& key, std::shared_ptr<void> value);
    void erase(const void* key_address) noexcept;
    /// Newest first.
    void clear() noexcept;

private:
    struct Local {
        std::weak_ptr<void> key;  // keeps its address from being reused, so addresses tell keys apart
        const void* key_address;
        std::shared_ptr<void> value;
        Links<Local> links;
    };

    void erase_stale();

    std::map<const void*, Local, std::less<>, BlockAllocator<std::pair<const void* const, Local>>> by_key_;
    List<Local, &Local::links> by_age_;
    std::size_t next_sweep_ = 0;
};

}  // namespace mayfly::detail
