#pragma once

// What standalone Asio and Boost.Asio share. `Asio` is a struct that names the types of one of them.

#include <cerrno>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <mayfly/completion.hpp>
#include <mayfly/host_link.hpp>

namespace mayfly {

/// The type of `use_routine`.
struct UseRoutine {};

/// An Asio completion token: the operation waits, and returns what its handler would get. A leading error
/// code is thrown as Asio's `system_error`, and a leading `exception_ptr` is rethrown. A cancel or timeout is
/// forwarded as a terminal cancellation; an operation that had finished by then still gives its result.
inline constexpr UseRoutine use_routine;

namespace detail {

template <class Asio>
class AsioHost : Pinned {
public:
    /// Attaches. Throws what `HostLink` does. Never waits.
    explicit AsioHost(typename Asio::Context& context, Clock::duration budget = HostLink::default_budget)
        : link_(std::in_place, budget) {
        auto watch = std::make_shared<Watch>(context, *link_);
        watch_ = watch;
        arm(std::move(watch));
        link_->summon_with(summon, this);
    }

    ~AsioHost() { detach(); }

    /// Detaches, as destruction does; a routine may do either. Never waits.
    void detach() noexcept {
        if (const auto watch = std::exchange(watch_, {}).lock()) watch->let_go();
        link_.reset();
    }

private:
    /// Owned by its pending handler, so that it goes with a context that ends first.
    struct Watch : Pinned {
        Watch(typename Asio::Context& context, const HostLink& link)
            : context(&context), descriptor(context, link.fd()), link(&link) {}
        ~Watch() { let_go(); }

        void let_go() noexcept {
            if (std::exchange(link, nullptr) != nullptr) descriptor.release();
        }

        typename Asio::Context* context;
        typename Asio::Descriptor descriptor;
        const HostLink* link;
    };

    static void arm(std::shared_ptr<Watch> watch) {
        auto& descriptor = watch->descriptor;
        descriptor.async_wait(Asio::Descriptor::wait_read, [watch = std::move(watch)](const auto& error) {
            if (watch->link == nullptr) return;
            if (error) throw typename Asio::SystemError(error, "mayfly: watching the event loop");
            // First, so that the adapter survives an exception.
            arm(watch);
            watch->link->dispatch();
        });
    }

    static void post_dispatch(const std::shared_ptr<Watch>& target) {
        // Asio's own `post`, by argument-dependent lookup.
        post(*target->context, [weak = std::weak_ptr(target)] {
            const auto watch = weak.lock();
            if (watch == nullptr || watch->link == nullptr) return;
            try {
                watch->link->dispatch();
            } catch (const UsageError&) {
                post_dispatch(watch);  // for the right thread
                throw;
            }
        });
    }

    static bool summon(void* host) noexcept try {
        const auto watch = static_cast<AsioHost*>(host)->watch_.lock();
        if (watch != nullptr) post_dispatch(watch);
        return watch != nullptr;
    } catch (const std::bad_alloc&) {
        return false;
    }

    std::optional<HostLink> link_;
    std::weak_ptr<Watch> watch_;
};

template <class Asio, class... Values>
struct AsioHandler : Completion<Values...> {
    using cancellation_slot_type = decltype(std::declval<typename Asio::Signal&>().slot());
    [[nodiscard]] cancellation_slot_type get_cancellation_slot() const noexcept { return signal->slot(); }

    std::shared_ptr<typename Asio::Signal> signal;  // the operation may outlive the routine
};

/// The body of `async_result` for `use_routine`.
template <class Asio, class... Values>
class AsioResult {
    using First = std::tuple_element_t<0, std::tuple<Values..., UseRoutine>>;
    static constexpr bool has_code = std::is_same_v<First, typename Asio::ErrorCode>;

    static auto result_of(std::tuple<Values...> values) {
        if constexpr (has_code || std::is_same_v<First, std::exception_ptr>) {
            const auto check = [](const First& error, auto&... rest) {
                if constexpr (has_code) {
                    if (error) throw typename Asio::SystemError(error);
                } else if (error) {
                    std::rethrow_exception(error);
                }
                return unpack(std::make_tuple(std::move(rest)...));
            };
            return std::apply(check, values);
        } else {
            return unpack(std::move(values));
        }
    }

    static bool aborted(const std::tuple<Values...>& values) {
        if constexpr (has_code) return std::get<0>(values).value() == ECANCELED;
        return false;
    }

public:
    using return_type = decltype(result_of(std::declval<std::tuple<Values...>>()));

    template <class Initiation, class... Arguments>
    static return_type initiate(Initiation&& initiation, UseRoutine /*token*/, Arguments&&... arguments) {
        PendingCallback<Values...> pending("Asio operation");
        const auto signal = std::make_shared<typename Asio::Signal>();
        std::forward<Initiation>(initiation)(AsioHandler<Asio, Values...>{pending.completion(), signal},
                                             std::forward<Arguments>(arguments)...);
        try {
            pending.wait();
        } catch (const Cancelled&) {
            signal->emit(Asio::terminal);
            // The handler may be queued already, with bytes that must not be lost.
            pending.wait_while_host_runs();
            if (!pending.called() || aborted(pending.values())) throw;
        } catch (const Deadlock&) {
            signal->emit(Asio::terminal);
            throw;
        }
        return result_of(std::move(pending.values()));
    }
};

}  // namespace detail
}  // namespace mayfly
