#include <mayfly/detail/lock.hpp>

#include <algorithm>
#include <bit>
#include <memory>
#include <unordered_map>

namespace mayfly::detail {

/// Routines that hold the lock shared (true) or wait to. Entered before the wait, so that claiming cannot
/// fail.
class Lock::Readers {
public:
    using Map = std::unordered_map<RoutineId, bool>;

    void add(RoutineId routine, bool holding) {
        if (spare_.empty()) {
            spare_.reserve(std::bit_ceil(map.size() + 1));
            map.emplace(routine, holding);
            return;
        }
        spare_.back().key() = routine;
        spare_.back().mapped() = holding;
        map.insert(std::move(spare_.back()));
        spare_.pop_back();
    }

    void remove(RoutineId routine) noexcept { spare_.push_back(map.extract(routine)); }

    Map map;

private:
    // So that a hand-over allocates nothing. libstdc++'s pool resource would crash when memory runs out.
    std::vector<Map::node_type> spare_;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local RoutineId Lock::just_served = nobody;

Lock::~Lock() {
    for (Ticket& ticket : tickets_) ticket.lock = nullptr;
    delete readers_;
}

// std::lock waits for one mutex, tries the others, and starts again if it fails. With strict hand-over a few
// such routines would pass the mutexes round for ever. So one that has just been served may go ahead of
// those that have yet to run. If it backs off they never notice; if it does not, they are next, for certain.
bool Lock::may_go_ahead() const noexcept {
    return just_served == this_routine::id() && writer_ == nobody && woken_ != 0 && woken_again_ == 0;
}

bool Lock::try_lock() {
    refuse_relock();
    if (!is_free() && (reading_ != 0 || !may_go_ahead())) return false;
    writer_ = this_routine::id();
    return true;
}

bool Lock::lock_shared_until(Deadline deadline) {
    return ready_now(queue_, [this] { return is_free_to_read(); }) ? try_lock_shared()
                                                                   : wait_for_turn(true, deadline);
}

bool Lock::try_lock_shared() {
    refuse_relock();
    if (!is_free_to_read() && !may_go_ahead()) return false;
    readers().add(this_routine::id(), true);
    ++reading_;
    return true;
}

void Lock::unlock_shared() {
    if (readers_ == nullptr || !readers_->map.contains(this_routine::id())) {
        misuse("cannot unlock_shared a mutex that this routine does not hold shared");
    }
    static_cast<void>(queue_.front());  // refuses another thread before anything changes
    readers_->remove(this_routine::id());
    --reading_;
    serve();
    if (just_served == this_routine::id()) just_served = nobody;
}

bool Lock::wait_for_turn(bool shared, Deadline deadline) {
    refuse_relock();
    Ticket ticket{.lock = this,
                  .routine = this_routine::id(),
                  .shared = shared,
                  .holding = false,
                  .passed_over = false,
                  .links = {}};
    if (shared) readers().add(ticket.routine, false);
    tickets_.push_back(ticket);
    const auto leave = [](Ticket* leaving) {
        if (leaving->lock != nullptr) leaving->lock->leave(*leaving);
    };
    const std::unique_ptr<Ticket, decltype(leave)> guard(&ticket);

    for (auto* queue = &queue_; queue->wait(what_, deadline, &ticket, this); queue = &passed_over_) {
        if (ticket.lock == nullptr || claim(ticket)) [[likely]] {
            return true;
        }
    }
    return false;
}

bool Lock::claim(Ticket& ticket) noexcept {
    --woken_;
    if (ticket.passed_over) --woken_again_;
    writer_woken_ = false;
    if (writer_ != nobody || (!ticket.shared && reading_ != 0)) [[unlikely]] {
        ticket.passed_over = true;
        return false;
    }
    if (ticket.shared) {
        readers_->map.find(ticket.routine)->second = true;
        ++reading_;
    } else {
        writer_ = ticket.routine;
    }
    just_served = ticket.routine;
    ticket.holding = true;
    return true;
}

void Lock::leave(Ticket& ticket) noexcept {
    tickets_.erase(ticket);
    if (ticket.holding) return;
    if (ticket.shared) readers_->remove(ticket.routine);
    // A writer that gives up may have been all that held the readers behind it.
    serve();
}

void Lock::refuse_relock() const {
    const RoutineId self = this_routine::id();
    if (writer_ == self || (reading_ != 0 && readers_->map.contains(self))) {
        misuse("this routine holds the mutex already, and mutexes are not recursive; unlock it first");
    }
}

void Lock::hand_over() {
    static_cast<void>(queue_.front());  // refuses another thread before anything changes
    writer_ = nobody;
    serve();
}

void Lock::serve() {
    while (writer_ == nobody && !writer_woken_) {
        auto& queue = passed_over_.empty() ? queue_ : passed_over_;
        Ticket* const* first = queue.front();
        if (first == nullptr) return;
        const Ticket& ticket = **first;
        if (!ticket.shared && !is_free()) return;
        writer_woken_ = !ticket.shared;
        ++woken_;
        if (ticket.passed_over) ++woken_again_;
        queue.wake_one();
    }
}

Lock::Readers& Lock::readers() {
    if (readers_ == nullptr) readers_ = new Readers;
    return *readers_;
}

std::vector<RoutineId> Lock::holders() const {
    if (writer_ != nobody) return {writer_};
    std::vector<RoutineId> ids;
    if (readers_ == nullptr) return ids;
    for (const auto& [routine, holding] : readers_->map) {
        if (holding) ids.push_back(routine);
    }
    std::ranges::sort(ids);
    return ids;
}

}  // namespace mayfly::detail
