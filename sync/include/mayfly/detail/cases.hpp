#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include <mayfly/channel.hpp>
#include <mayfly/select_case.hpp>

namespace mayfly::detail {

template <class Value, class Parameter>
Parameter parameter_of(const std::function<Value(Parameter)>& handler);

/// Whether making the handler's parameter is a move that can throw. A `T` that anything converts to is left
/// out, because it would take the conversion in `ReceiveCase` for a value.
template <class Handler, class T>
concept TakesByThrowingMove = !std::is_nothrow_move_constructible_v<T> && !std::is_convertible_v<Pinned, T> &&
                              requires(Handler handler) {
                                  {
                                      detail::parameter_of(std::function(std::move(handler)))
                                  } -> std::same_as<std::optional<T>>;
                              };

template <class T, std::invocable<std::optional<T>> Handler>
class ReceiveCase : public QueueCase<std::optional<T>*> {
public:
    ReceiveCase(Channel<T>& channel, Handler handler)
        : ReceiveCase::QueueCase(CaseAccess::receivers(channel)),
          channel_(&channel),
          handler_(std::move(handler)) {}

    bool ready() { return (careful && value_) || CaseAccess::can_receive(*channel_); }
    void take() {
        this->refuse_second_select();
        if constexpr (careful) {
            in_channel_ = !value_;
        } else {
            CaseAccess::take(*channel_, value_);
        }
    }
    Deadline enlist(Wait& wait) { return ReceiveCase::QueueCase::enlist(wait, &value_); }

    void finish() {
        if constexpr (careful) {
            handler_(Delivery{*this});
        } else {
            const std::unique_ptr<std::optional<T>, Reset> value(&value_);
            handler_(std::move(*value));
        }
    }

private:
    static constexpr bool careful = TakesByThrowingMove<Handler, T>;

    /// Moves the value straight into the handler's parameter. If that throws, the value stays where it was.
    struct Delivery {
        operator std::optional<T>() const {
            std::optional<T> parameter;
            if (std::exchange(from.in_channel_, false)) {
                CaseAccess::take(*from.channel_, parameter);
            } else if (from.value_) {
                parameter.emplace(std::move(*from.value_));
                from.value_.reset();
            }
            return parameter;
        }
        ReceiveCase& from;
    };

    struct Reset {
        void operator()(std::optional<T>* value) const noexcept { value->reset(); }
    };

    Channel<T>* channel_;
    std::optional<T> value_;
    bool in_channel_ = false;  // the case has happened, and `Delivery` is to do the taking
    Handler handler_;
};

/// A value that a send case borrows for the length of one expression, so the case cannot be moved away.
template <class T>
struct Temporary : Pinned {
    explicit Temporary(T&& value) noexcept : value(value) {}
    operator T&() const noexcept { return value; }
    T& value;
};

/// `Held` is a `T` of the case's own, a `std::reference_wrapper<T>` or a `Temporary<T>`.
template <class T, class Held, std::invocable Handler>
class SendCase : public QueueCase<T**> {
public:
    template <class Value>
    SendCase(Channel<T>& channel, Value&& value, Handler handler)
        : SendCase::QueueCase(CaseAccess::senders(channel)),
          channel_(&channel),
          held_(std::forward<Value>(value)),
          handler_(std::move(handler)) {}

    bool ready() {
        if (spent_) misuse("this on_send case has given its value away; make a new one");
        return CaseAccess::can_send(*channel_);
    }

    void take() {
        this->refuse_second_select();
        offer_ = CaseAccess::put(*channel_, value()) == ChannelStatus::ok ? nullptr : std::addressof(value());
    }

    Deadline enlist(Wait& wait) {
        const Deadline never = SendCase::QueueCase::enlist(wait, &offer_);
        offer_ = std::addressof(value());
        return never;
    }

    void finish() {
        if (offer_ != nullptr) throw ChannelClosed();
        spent_ = std::same_as<Held, T> && !std::is_trivially_copyable_v<T>;
        handler_();
    }

private:
    T& value() noexcept { return held_; }

    Channel<T>* channel_;
    Held held_;
    T* offer_ = nullptr;
    bool spent_ = false;
    Handler handler_;
};

/// A case that hands over no value: it waits in a queue unless `Ready` holds, and then does `Take`.
template <std::predicate Ready, std::invocable Take, std::invocable Handler>
class SignalCase : public QueueCase<> {
public:
    SignalCase(WaitQueue<>& queue, Ready ready, Take take, Handler handler)
        : QueueCase(queue), ready_(std::move(ready)), take_(std::move(take)), handler_(std::move(handler)) {}

    bool ready() { return ready_(); }
    void take() { take_(); }
    void finish() { handler_(); }

private:
    [[no_unique_address]] Ready ready_;
    [[no_unique_address]] Take take_;
    Handler handler_;
};

/// A case that happens when no other does: at the time that `When` gives, or instead of waiting.
template <std::invocable When, std::invocable Handler>
class FallbackCase {
public:
    FallbackCase(When when, bool instead_of_waiting, Handler handler)
        : when_(std::move(when)), instead_of_waiting_(instead_of_waiting), handler_(std::move(handler)) {}

    static bool ready() noexcept { return false; }
    static void take() noexcept {}
    Deadline enlist(Wait& /*wait*/) { return when_(); }
    static bool delist() noexcept { return false; }
    void finish() { handler_(); }
    [[nodiscard]] bool is_default() const noexcept { return instead_of_waiting_; }
    static const void* source() noexcept { return nullptr; }

private:
    When when_;
    bool instead_of_waiting_;
    Handler handler_;
};

}  // namespace mayfly::detail
