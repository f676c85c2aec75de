#pragma once

#include <sys/types.h>

#include <cerrno>
#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <mayfly/descriptor.hpp>
#include <mayfly/readiness.hpp>

#include "table.hpp"

namespace mayfly::detail {

/// Throws `std::system_error`: "mayfly: cannot `action` `subject`: ...".
[[noreturn, gnu::cold]] void throw_system_error(int error, std::string_view action, std::string_view subject);

/// How errors name a descriptor that has no better name.
std::string descriptor_name(int fd);

/// An owned descriptor: what lies behind a `WatchedDescriptor`. It joins a thread's table when it first has
/// to wait there.
class [[gnu::visibility("hidden")]] Watch : Pinned {
public:
    explicit Watch(Descriptor descriptor) noexcept : descriptor_(std::move(descriptor)) {}
    virtual ~Watch() { release(); }

    [[nodiscard]] int fd() const noexcept { return descriptor_.get(); }
    /// Ends the waits on the descriptor, and gives it up.
    Descriptor release() noexcept;

    /// For errors, such as an address.
    [[nodiscard]] virtual std::string name() const = 0;
    [[noreturn, gnu::cold]] void fail(int error, std::string_view action) const;

    /// Repeats `call(fd)`, which must not block, until it neither is interrupted nor says `EAGAIN`; waits in
    /// between. Returns its result, or throws its `errno`. `action` completes "cannot ... NAME", and `what`
    /// is for `Wait`.
    template <std::invocable<int> Call>
    [[gnu::always_inline]] std::size_t perform(Readiness readiness, const char* action, const char* what,
                                               Call call) {
        // A routine that was woken has just had its turn, and acts even if a cancel has come since.
        for (bool worth_trying = ready_now([&] { return readiness != Readiness::readable || !drained(); });;
             worth_trying = true) {
            if (!descriptor_) fail(EBADF, action);
            if (worth_trying) {
                const ssize_t result = call(fd());
                if (result >= 0) return static_cast<std::size_t>(result);
                if (errno == EINTR) continue;
                if (errno != EAGAIN) fail(errno, action);
            }
            park(readiness, what);
        }
    }

    /// Waits for the next edge, or for the descriptor to be closed. It must not be ready now.
    [[gnu::always_inline]] void park(Readiness readiness, const char* what,
                                     Deadline deadline = Deadline::never()) {
        Wait wait(what);
        const DescriptorClause clause(wait, *this, readiness);
        wait.park(deadline);
    }

    /// Notes whether a read would only say `EAGAIN` until the next edge, so that it can be skipped.
    void set_drained(bool drained) noexcept {
        if (at_home()) Table::existing()->set_drained(fd(), drained);
    }

    /// Puts the clause in this thread's table.
    void enlist(DescriptorClause& clause);

    unsigned waits = 0;  // clauses in its home's table

private:
    [[nodiscard]] bool at_home() const noexcept { return home_ != nullptr && home_->is_here(); }
    [[nodiscard]] bool drained() const noexcept { return at_home() && Table::existing()->drained(fd()); }
    /// Leaves another thread's table. False if a routine waits on it there.
    bool leave_home() noexcept;

    Descriptor descriptor_;
    std::shared_ptr<Home> home_;
};

}  // namespace mayfly::detail
