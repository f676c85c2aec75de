#include <mayfly/detail/lock.hpp>

#include <algorithm>
#include <memory>
#include <unordered_map>

namespace mayfly::detail {

/// Routines that hold the lock shared (true) or wait to. Entered before the wait, so that serving cannot
/// fail.
class Lock::Readers {
public:
    void add(RoutineId routine, bool holding) {
        if (spare_.empty()) {
            map.emplace(routine, holding);
            return;
        }
        spare_.key() = routine;
        spare_.mapped() = holding;
        map.insert(std::move(spare_));
    }

    void remove(RoutineId routine) noexcept { spare_ = map.extract(routine); }

    std::unordered_map<RoutineId, bool> map;

private:
    decltype(map)::node_type spare_;
};

[[gnu::tls_model("initial-exec")]] constinit thread_local RoutineId Lock::just_served = nobody;

Lock::~Lock() {
    for (Ticket& ticket : tickets_) ticket.lock = nullptr;
    delete readers_;
}

bool Lock::try_lock() {
    const RoutineId self = this_routine::id();
    if (!is_free()) {
        refuse_relock();
        // std::lock waits for one mutex, tries the others, and starts again if it fails. With strict
        // hand-over three such routines would pass the mutexes round for ever. So one that has just been
        // served may go ahead of a writer that has yet to run, once.
        Ticket* other = served_writer_;
        if (just_served != self || other == nullptr || other->passed_over) return false;
        other->served = false;
        other->passed_over = true;
    }
    writer_ = self;
    return true;
}

bool Lock::lock_shared_until(Deadline deadline) {
    return ready_now([this] { return is_free_to_read(); }) ? try_lock_shared()
                                                           : wait_for_turn(true, deadline);
}

bool Lock::try_lock_shared() {
    refuse_relock();
    if (!is_free_to_read()) return false;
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
}

bool Lock::wait_for_turn(bool shared, Deadline deadline) {
    refuse_relock();
    Ticket ticket{.lock = this,
                  .routine = this_routine::id(),
                  .shared = shared,
                  .served = false,
                  .passed_over = false,
                  .links = {}};
    if (shared) readers().add(ticket.routine, false);
    tickets_.push_back(ticket);
    const auto leave = [](Ticket* leaving) {
        if (leaving->lock != nullptr) leaving->lock->leave(*leaving);
    };
    const std::unique_ptr<Ticket, decltype(leave)> guard(&ticket);

    if (!queue_.wait(what_, deadline, &ticket, this)) return false;
    if (!ticket.served) [[unlikely]] {
        if (ticket.lock == nullptr) throw BrokenWait("mayfly: the mutex being waited on was destroyed");
        served_writer_ = nullptr;
        if (!passed_over_.wait(what_, deadline, &ticket, this)) return false;
    }
    just_served = ticket.routine;
    return true;
}

void Lock::leave(Ticket& ticket) noexcept {
    tickets_.erase(ticket);
    if (served_writer_ == &ticket) served_writer_ = nullptr;
    if (ticket.served) return;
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
    if (served_writer_ != nullptr) [[unlikely]] {
        // It was passed over, and has not even noticed.
        served_writer_->served = true;
        writer_ = served_writer_->routine;
        return;
    }
    writer_ = nobody;
    serve();
}

void Lock::serve() {
    while (writer_ == nobody) {
        auto& queue = passed_over_.empty() ? queue_ : passed_over_;
        Ticket* const* first = queue.front();
        if (first == nullptr) return;
        Ticket& ticket = **first;
        if (ticket.shared) {
            readers_->map.find(ticket.routine)->second = true;
            ++reading_;
        } else if (reading_ == 0) {
            writer_ = ticket.routine;
            served_writer_ = &ticket;
        } else {
            return;
        }
        ticket.served = true;
        queue.wake_one();
    }
}

Lock::Readers& Lock::readers() {
    if (readers_ == nullptr) readers_ = new Readers;
    return *readers_;
}

std::vector<RoutineId> Lock::holders() const {
    if (writer_ != nobody) return {writer_};
    constexpr std::size_t most_named = 10;
    std::vector<RoutineId> ids;
    if (readers_ == nullptr) return ids;
    for (const auto& [routine, holding] : readers_->map) {
        if (holding) ids.push_back(routine);
        if (ids.size() == std::min(reading_, most_named)) break;
    }
    std::ranges::sort(ids);
    return ids;
}

}  // namespace mayfly::detail
