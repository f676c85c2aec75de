#pragma once

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include <mayfly/readiness.hpp>

#include "loop.hpp"

namespace mayfly::detail {

/// What an owned descriptor knows of the table that it is in. It outlives the table, and any thread may use
/// it.
class [[gnu::visibility("hidden")]] Home : Pinned {
public:
    explicit Home(Loop& loop) noexcept;

    [[nodiscard]] bool is_here() const noexcept {
        return here.scheduler != nullptr && scheduler_.load(std::memory_order_relaxed) == here.scheduler;
    }

    /// Takes `fd` out of another thread's epoll set. False, and it stays, if `waited_on` and that thread's
    /// routines can still run.
    [[nodiscard]] bool leave(int fd, bool waited_on) noexcept;
    void close() noexcept;

private:
    std::mutex mutex_;
    std::atomic<const Scheduler*> scheduler_;
    Poller* poller_;  // null once closed
    ForkStamp origin_;
};

/// Who waits on each of the thread's descriptors. An owned one is registered once, for edges. A borrowed one
/// is armed afresh for each wait and for one event, because its number may name another file by the next.
class [[gnu::visibility("hidden")]] Table final : public DescriptorTable {
public:
    explicit Table(Loop& loop);
    ~Table() override;

    /// Made on first use.
    static Table& current();
    /// Null if the thread has never waited on a descriptor.
    static Table* existing() noexcept {
        if (here.scheduler == nullptr) return nullptr;
        return static_cast<Table*>(static_cast<Loop&>(*here.scheduler->driver).descriptors.get());
    }

    /// These register the clause's descriptor, and return 0 or an `errno`. `known` says that this table has
    /// seen the owned descriptor before.
    [[nodiscard]] int add_borrowed(DescriptorClause& clause);
    [[nodiscard]] int add_owned(DescriptorClause& clause, bool known);
    void remove(DescriptorClause& clause) noexcept;

    /// For a descriptor that is about to be closed or given away. Ends the waits on it.
    void forget(int fd) noexcept;

    /// Of a known descriptor: whether a read would only say `EAGAIN`.
    [[nodiscard]] bool drained(int fd) noexcept { return slot(fd).drained; }
    void set_drained(int fd, bool drained) noexcept { slot(fd).drained = drained && !slot(fd).irregular; }

    void ready(Poller::Token token, std::uint32_t events) noexcept override;

    const std::shared_ptr<Home> home;

private:
    struct Slot {
        List<DescriptorClause, &DescriptorClause::links_> clauses;
        std::uint32_t serial = 0;  // of the registration, or 0; a duplicate can keep an older one alive
        std::uint32_t armed = 0;
        bool owned = false;
        bool drained = false;
        bool irregular = false;  // after a hang-up, an error or urgent data, a short read proves nothing
    };

    Slot& slot(int fd) noexcept { return slots_[static_cast<std::size_t>(fd)]; }
    Slot* find(int fd) noexcept { return static_cast<std::size_t>(fd) < slots_.size() ? &slot(fd) : nullptr; }

    int control(int operation, int fd, std::uint32_t events, bool owned) noexcept;
    int arm(int fd, std::uint32_t events, bool owned);
    void link(DescriptorClause& clause) noexcept;
    void unlink(DescriptorClause& clause) noexcept;
    void evict(Slot& slot, int error = EBADF) noexcept;

    Loop& loop_;
    std::vector<Slot> slots_;
    std::uint32_t serial_ = 0;
};

}  // namespace mayfly::detail
