#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>

#include <mayfly/detail/join.hpp>
#include <mayfly/routine.hpp>

namespace mayfly {

/// An input range whose items come from a routine. The body runs only while an item is asked for, may yield
/// from any call depth, and may wait between items. Its exception comes out of the step that met it.
/// Destroying the generator unwinds the body.
template <std::move_constructible T>
class Generator {
    struct Shared : std::enable_shared_from_this<Shared> {
        std::optional<T> item;
        detail::Control* producer = nullptr;
        std::shared_ptr<Shared> reader;  // set while a reader waits for the body, and keeps this alive for it
        bool asked = false;              // the body has been resumed for an item that nobody has seen yet
    };

public:
    /// The body's way to hand over an item.
    class Yield : detail::Pinned {
    public:
        /// Waits until the next item is asked for. Throws `Cancelled` when none ever will be.
        template <class U = T>
            requires std::constructible_from<T, U>
        [[gnu::always_inline]] void operator()(U&& item) {
            detail::Control& self = detail::running();
            if (&self != shared_.producer)
                detail::misuse("only a Generator's own routine can yield its items");
            self.check_cancelled();
            shared_.item.emplace(std::forward<U>(item));
            detail::suspend(self);
            self.check_cancelled();
        }

    private:
        friend Generator;
        explicit Yield(Shared& shared) noexcept : shared_(shared) {}
        Shared& shared_;
    };

    /// Runs the body only when asked about an item, so `views::take` leaves the next one unmade.
    /// Comparing, dereferencing and stepping can all wait.
    class Iterator {
    public:
        using value_type = T;
        using difference_type = std::ptrdiff_t;

        Iterator(Iterator&&) noexcept = default;
        Iterator& operator=(Iterator&&) noexcept = default;

        /// These wait for the body's next item, unless it has been made already.
        T& operator*() const { return *current(); }  // NOLINT(*-unchecked-optional-access)
        T* operator->() const { return std::addressof(**this); }
        Iterator& operator++() {
            current();
            fetched_ = false;
            return *this;
        }
        void operator++(int) { ++*this; }
        /// Whether the body has ended. Waits for its next item to find out.
        [[gnu::always_inline]] bool operator==(std::default_sentinel_t /*end*/) const {
            if (!fetched_) fetched_ = advance(*shared_);
            return !fetched_;
        }

    private:
        friend Generator;
        explicit Iterator(Shared& shared) noexcept : shared_(&shared) {}

        std::optional<T>& current() const {  // NOLINT(*-use-nodiscard): a step drops the item
            if (!fetched_) [[unlikely]] {
                fetched_ = fetch(*shared_);
            }
            return shared_->item;
        }

        Shared* shared_;
        mutable bool fetched_ = false;
    };

    /// The body does not start yet. Throws `std::system_error` if no guarded stack can be had.
    template <std::invocable<Yield&> F>
    explicit Generator(F body, const Options& options = {},
                       std::source_location where = std::source_location::current())
        : shared_(std::make_shared<Shared>()),
          control_(detail::make_resumable(
              detail::Kind::generator,
              [shared = shared_, body = std::move(body)]() mutable {
                  Yield yield(*shared);
                  body(yield);
              },
              options, where)) {
        shared_->producer = &*control_;
    }

    /// With these, a second loop goes on where the first left off. Only the iterator waits.
    Iterator begin() { return Iterator(shared()); }
    [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

    /// The next item, or nothing at the end. Can wait. If that is cancelled, or moving the item throws, the
    /// next call gets the item.
    std::optional<T> next() {
        Shared& state = shared();
        if (!advance(state)) return std::nullopt;
        try {
            return std::move(state.item);
        } catch (...) {
            state.asked = true;
            throw;
        }
    }

private:
    Shared& shared() {
        static_cast<void>(control_.checked());
        return *shared_;
    }

    /// Whether there is an item. If not, `shared` may be gone.
    [[gnu::always_inline]] static bool advance(Shared& shared) {
        ready_now(shared.producer->watchers, [] { return true; });
        const detail::Ref producer(*shared.producer);
        if (!shared.asked && !producer->ended()) [[likely]] {
            shared.item.reset();
            producer->resume();
            if (producer->state == RoutineState::suspended) [[likely]] {
                return true;
            }
            // The body may have destroyed the Generator, and with its end `shared`.
            if (producer->ended()) return finish(*producer);
        }
        return await_item(shared, *producer);
    }

    [[gnu::noinline]] static bool fetch(Shared& shared) { return advance(shared); }

    static bool await_item(Shared& shared, detail::Control& producer) {
        if (shared.reader != nullptr) detail::misuse("two routines are reading one Generator; use a Channel");
        // The Generator may be destroyed during the wait.
        shared.reader = shared.shared_from_this();
        const auto leave = [](Shared* left) { std::exchange(left->reader, nullptr); };
        const std::unique_ptr<Shared, decltype(leave)> reading(&shared);
        shared.asked = true;
        while (producer.state != RoutineState::suspended && !producer.ended()) {
            detail::check_joinable(producer);
            detail::watch(producer, "Generator", Deadline::never());
        }
        shared.asked = false;
        if (!producer.ended()) return true;
        shared.item.reset();
        return finish(producer);
    }

    [[gnu::noinline]] static bool finish(detail::Control& producer) {
        if (producer.error != nullptr && !producer.error_delivered) producer.rethrow();
        if (producer.ended_by_cancel)
            throw TaskCancelled("mayfly: the Generator was cancelled before its end");
        return false;
    }

    std::shared_ptr<Shared> shared_;
    detail::Owner<detail::Resumable> control_;
};

}  // namespace mayfly
