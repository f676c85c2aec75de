#pragma once

#include <glib.h>

#include <memory>
#include <optional>

#include <mayfly/host_link.hpp>

namespace mayfly {

/// Runs this thread's routines inside a GLib main context, and so inside GTK. A `GMainLoop` runs until it is
/// told to quit, with or without this. The context may end first.
class GlibHost {
public:
    /// Attaches; a null context is the global default one. Throws what `HostLink` does. Never waits.
    explicit GlibHost(GMainContext* context = nullptr, Clock::duration budget = HostLink::default_budget)
        : link_(std::in_place, budget, []() noexcept { return g_main_depth(); }) {
        static GSourceFuncs functions = {nullptr, nullptr, dispatch, nullptr, nullptr, nullptr};
        source_.reset(g_source_new(&functions, sizeof(GSource)));
        g_source_set_name(source_.get(), "mayfly");
        g_source_set_callback(source_.get(), nullptr, &*link_, nullptr);
        g_source_add_unix_fd(source_.get(), link_->fd(), G_IO_IN);
        // For a nested loop that a routine opens.
        g_source_set_can_recurse(source_.get(), TRUE);
        g_source_attach(source_.get(), context);
    }

    /// Detaches, as destruction does; a routine may do either. Never waits.
    void detach() noexcept {
        source_.reset();
        link_.reset();
    }

private:
    struct Destroy {
        void operator()(GSource* source) const noexcept {
            g_source_destroy(source);
            g_source_unref(source);
        }
    };

    static gboolean dispatch(GSource* /*source*/, GSourceFunc /*callback*/, gpointer link) {
        static_cast<const HostLink*>(link)->dispatch_or_abort();
        return G_SOURCE_CONTINUE;
    }

    std::optional<HostLink> link_;
    std::unique_ptr<GSource, Destroy> source_;
};

}  // namespace mayfly
