#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <utility>

#include <mayfly/detail/with_body.hpp>
#include <mayfly/wait.hpp>

namespace mayfly::detail {

class Children;

class ChildControl : public Control {
public:
    ChildControl() noexcept : Control(Kind::child) {}  // NOLINT(*-member-init): the list sets the links
    ~ChildControl() override;

    void conclude(bool unheld) noexcept final;

    Children* parent = nullptr;
    Links<ChildControl> fellows;

protected:
    template <std::invocable F>
    void call(F& body) {
        static_cast<void>(body());
    }
};

/// The live children of a `Scope` or a `TaskGroup`.
class Children : Pinned, Holders {
public:
    template <Body F>
    Ref<ChildControl> spawn(F&& body, const Options& options, std::source_location where) {
        check_thread();
        auto child = launch<ChildControl>(std::forward<F>(body), options, where);
        adopt(*child);
        return child;
    }

    [[nodiscard]] std::size_t size() const noexcept { return size_; }

    /// Cancels every child, and those to come until they have been joined.
    void cancel();
    /// Waits until there is no child.
    void join(const char* what);
    /// Cancels every child and unwinds it now. Shielded.
    void unwind() noexcept;

protected:
    Children() = default;
    ~Children() = default;

    /// May take a failed child's exception. Otherwise it goes to the error handler.
    virtual void failed(std::exception_ptr& /*error*/) noexcept {}
    virtual void joined() noexcept { cancelled_ = false; }
    /// Throws `UsageError` if the caller is one of the children.
    void refuse_child(const char* message) const;

private:
    friend ChildControl;

    [[nodiscard]] std::vector<RoutineId> holders() const override;
    void check_thread() const;
    void adopt(ChildControl& child);
    void remove(ChildControl& child) noexcept;

    List<ChildControl, &ChildControl::fellows> children_;
    std::size_t size_ = 0;
    WaitQueue<> joiners_;
    bool cancelled_ = false;
};

}  // namespace mayfly::detail
