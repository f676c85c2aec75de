#pragma once

#include <QAbstractEventDispatcher>
#include <QPointer>
#include <QSocketNotifier>
#include <QThread>

#include <concepts>
#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <mayfly/completion.hpp>
#include <mayfly/host_link.hpp>

namespace mayfly {

/// Runs this thread's routines inside its Qt event loop, nested ones included. `exec()` runs until it is told
/// to quit, with or without this. The application may end first.
class QtHost : detail::Pinned {
public:
    /// Attaches. Throws what `HostLink` does, and `UsageError` if the thread has no Qt event loop. Never
    /// waits.
    explicit QtHost(Clock::duration budget = HostLink::default_budget)
        : link_(std::in_place, budget, []() noexcept { return QThread::currentThread()->loopLevel(); }) {
        auto* dispatcher = QAbstractEventDispatcher::instance();
        if (dispatcher == nullptr)
            detail::misuse("QtHost needs an event loop; make the QCoreApplication first");
        notifier_ = new QSocketNotifier(link_->fd(), QSocketNotifier::Read, dispatcher);
        QObject::connect(notifier_, &QSocketNotifier::activated, notifier_,
                         [link = &*link_] { link->dispatch_or_abort(); });
    }

    ~QtHost() { detach(); }

    /// Detaches, as destruction does; a routine may do either. Never waits.
    void detach() noexcept {
        delete notifier_.data();
        link_.reset();
    }

private:
    std::optional<HostLink> link_;
    QPointer<QSocketNotifier> notifier_;
};

namespace detail {

/// The last parameter of a signal that only its own class may emit.
template <class T>
concept PrivateSignalTag = requires { typename std::type_identity_t<struct T::QPrivateSignal>; };

template <class Parameters, class Sender, class Signal, std::size_t... index>
auto wait_for_signal(const Sender* sender, Signal signal, std::index_sequence<index...> /*public_ones*/) {
    // The receiver lives on this thread, and takes the connection with it however the wait ends.
    const QObject receiver;
    return wait_for_callback<std::tuple_element_t<index, Parameters>...>(
        [&](const auto& done) {
            const auto slot = [done](const std::tuple_element_t<index, Parameters>&... values) {
                done(values...);
            };
            if (!QObject::connect(sender, signal, &receiver, slot))
                misuse("wait_for_signal was given no signal");
        },
        sender->thread() == receiver.thread() ? CalledFrom::this_thread : CalledFrom::any_thread);
}

}  // namespace detail

/// Waits for the next emission of `signal`, and returns nothing, its one argument, or a tuple. Throws
/// `BrokenWait` if the sender is destroyed first.
template <std::derived_from<QObject> Sender, class Owner, class... Parameters>
    requires std::derived_from<Sender, Owner>
auto wait_for_signal(const Sender* sender, void (Owner::*signal)(Parameters...)) {
    if (sender == nullptr) detail::misuse("wait_for_signal was given a null sender");
    constexpr auto count = (std::size_t{!detail::PrivateSignalTag<Parameters>} + ... + 0);
    return detail::wait_for_signal<std::tuple<std::decay_t<Parameters>...>>(
        sender, signal, std::make_index_sequence<count>());
}

}  // namespace mayfly
