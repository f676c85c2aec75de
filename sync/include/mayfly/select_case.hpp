#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <utility>

#include <mayfly/wait.hpp>

namespace mayfly {

/// What `select` asks of a case. None of it may wait but `finish`. Derive from `QueueCase` to get most of it.
template <class C>
concept SelectCase = requires(C& each, Wait& wait) {
    // Whether it can happen now. Changes nothing.
    { each.ready() } -> std::same_as<bool>;
    // Makes it happen, straight after `ready()` said that it can.
    each.take();
    // Adds its clause to the wait. Returns the time at which it happens by itself, if there is one.
    { each.enlist(wait) } -> std::same_as<Deadline>;
    // Drops its clause, if it has one, and says whether that fired.
    { each.delist() } noexcept -> std::same_as<bool>;
    // Calls the handler. The primitive may be gone by now.
    each.finish();
    { each.is_default() } -> std::same_as<bool>;
    // The address of its `WaitQueue`: tells one select's turn from another's, and whether the queue is still
    // there.
    { each.source() } -> std::convertible_to<const void*>;
};

/// Base of a case that waits in one `WaitQueue`. A subclass adds `ready`, `take` and `finish`, and, if its
/// record is not empty, an `enlist` that passes the record to this one. Nothing here waits.
template <std::movable Record = NoRecord>
class QueueCase {
public:
    explicit QueueCase(WaitQueue<Record>& queue) noexcept : queue_(&queue) {}
    // A case is moved only between selects, when it has no clause.
    QueueCase(QueueCase&& other) noexcept : queue_(other.queue_) {}
    QueueCase& operator=(QueueCase&& other) noexcept {
        queue_ = other.queue_;
        return *this;
    }
    QueueCase(const QueueCase&) = delete;
    QueueCase& operator=(const QueueCase&) = delete;
    ~QueueCase() = default;

    Deadline enlist(Wait& wait, Record record = {}) {
        refuse_second_select();
        clause_.emplace(wait, *queue_, std::move(record));
        return Deadline::never();
    }

    bool delist() noexcept {
        const bool fired = clause_ && clause_->fired();
        clause_.reset();
        return fired;
    }

    [[nodiscard]] static bool is_default() noexcept { return false; }
    [[nodiscard]] const void* source() const noexcept { return queue_; }

protected:
    /// For a `take` that would overwrite what another select has been handed.
    void refuse_second_select() const {
        if (clause_) detail::misuse("one case object is in two selects at once; give each routine its own");
    }

private:
    WaitQueue<Record>* queue_;
    std::optional<Clause<Record>> clause_;
};

/// Any case behind one type, for a run-time list of cases of different kinds.
class AnyCase {
public:
    // In this order, or asking whether an `AnyCase` can be moved would depend on its own answer.
    template <class C>
        requires(!std::same_as<C, AnyCase>) && SelectCase<C> && std::move_constructible<C>
    AnyCase(C each) : held_(std::make_unique<Held<C>>(std::move(each))) {}

    /// These pass the calls of `SelectCase` on. Only `finish` can wait.
    bool ready() { return held_->ready(); }
    void take() { held_->take(); }
    Deadline enlist(Wait& wait) { return held_->enlist(wait); }
    bool delist() noexcept { return held_->delist(); }
    void finish() { held_->finish(); }
    bool is_default() { return held_->is_default(); }
    const void* source() { return held_->source(); }

private:
    struct Base : detail::Pinned {
        virtual ~Base() = default;
        virtual bool ready() = 0;
        virtual void take() = 0;
        virtual Deadline enlist(Wait& wait) = 0;
        virtual bool delist() noexcept = 0;
        virtual void finish() = 0;
        virtual bool is_default() = 0;
        virtual const void* source() = 0;
    };

    template <SelectCase C>
    struct Held final : Base {
        explicit Held(C&& moved) : each(std::move(moved)) {}
        bool ready() override { return each.ready(); }
        void take() override { each.take(); }
        Deadline enlist(Wait& wait) override { return each.enlist(wait); }
        bool delist() noexcept override { return each.delist(); }
        void finish() override { each.finish(); }
        bool is_default() override { return each.is_default(); }
        const void* source() override { return each.source(); }
        C each;
    };

    std::unique_ptr<Base> held_;
};

}  // namespace mayfly
