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
        bool asked = false;  // the body has been resumed for an item that nobody has seen yet
    };

public:
    /// The body's way to hand over an item.
    class Yield : detail::Pinned {
    public:
        /// Stops until the next item is asked for. Throws `Cancelled` when none ever will be.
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

    class Iterator {
    public:
        using value_type = T;
        using difference_type = std::ptrdiff_t;

        Iterator() = default;
        T& operator*() const noexcept { return *shared_->item; }  // NOLINT(*-unchecked-optional-access)
        T* operator->() const noexcept { return std::addressof(**this); }
        /// Can wait.
        [[gnu::always_inline]] Iterator& operator++() {
            advance(*shared_);
            return *this;
        }
        void operator++(int) { ++*this; }
        bool operator==(std::default_sentinel_t /*end*/) const noexcept { return !shared_->item.has_value(); }

    private:
        friend Generator;
        explicit Iterator(Shared& shared) noexcept : shared_(&shared) {}
        Shared* shared_ = nullptr;
    };

    /// The body does not start yet. Throws `std::system_error` if no guarded stack can be had.
    template <std::invocable<Yield&> F>
    explicit Generator(F body, const Options& options = {})
        : shared_(std::make_shared<Shared>()),
          control_(detail::make_resumable(
              detail::Kind::generator,
              [shared = shared_, body = std::move(body)]() mutable {
                  Yield yield(*shared);
                  body(yield);
              },
              options)) {
        shared_->producer = &*control_;
    }

    /// Steps to the next item, so a second loop goes on where the first left off. Can wait.
    Iterator begin() {
        static_cast<void>(control_.checked());
        advance(*shared_);
        return Iterator(*shared_);
    }
    [[nodiscard]] std::default_sentinel_t end() const noexcept { return {}; }

    /// The next item, or nothing at the end. Can wait. If that is cancelled, the next call gets the item.
    std::optional<T> next() {
        begin();
        return std::move(shared_->item);
    }

private:
    [[gnu::always_inline]] static void advance(Shared& shared) {
        checkpoint();
        const detail::Ref producer(*shared.producer);
        if (!shared.asked) [[likely]] {
            shared.item.reset();
            if (producer->ended()) return;
            producer->resume();
            if (producer->state == RoutineState::suspended) [[likely]] {
                return;
            }
        }
        await_item(shared, *producer);
    }

    static void await_item(Shared& shared, detail::Control& producer) {
        // The Generator may be destroyed during the wait.
        const auto keep = shared.shared_from_this();
        shared.asked = true;
        if (!producer.watchers.empty())
            detail::misuse("two routines are reading one Generator; use a Channel");
        while (producer.state != RoutineState::suspended && !producer.ended()) {
            detail::check_joinable(producer);
            detail::watch(producer, "Generator", Deadline::never());
        }
        shared.asked = false;
        if (producer.error != nullptr) producer.rethrow();
        if (producer.ended_by_cancel)
            throw TaskCancelled("mayfly: the Generator was cancelled before its end");
    }

    std::shared_ptr<Shared> shared_;
    detail::Owner<detail::Resumable> control_;
};

}  // namespace mayfly
