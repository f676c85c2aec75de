#include <mayfly/hosts/glib.hpp>

#include "host.hpp"

namespace hosts {
namespace {

class Glib final : public Host {
public:
    ~Glib() override {
        g_main_loop_unref(modal_);
        g_main_context_unref(context_);
    }

    std::shared_ptr<void> attach() override { return std::make_shared<mayfly::GlibHost>(context_); }

    void iterate(bool block) override { g_main_context_iteration(context_, block ? TRUE : FALSE); }

    void after(std::chrono::milliseconds delay, Callback callback) override {
        add(g_timeout_source_new(static_cast<guint>(delay.count())), std::move(callback));
    }

    void post(Callback callback) override { add(g_idle_source_new(), std::move(callback)); }

    [[nodiscard]] bool nests() const override { return true; }
    void run_modal() override { g_main_loop_run(modal_); }
    void end_modal() override { g_main_loop_quit(modal_); }

private:
    void add(GSource* source, Callback callback) {
        const auto call = [](gpointer held) {
            (*static_cast<Callback*>(held))();
            return G_SOURCE_REMOVE;
        };
        g_source_set_priority(source, G_PRIORITY_DEFAULT);
        g_source_set_callback(source, call, new Callback(std::move(callback)),
                              [](gpointer held) { delete static_cast<Callback*>(held); });
        g_source_attach(source, context_);
        g_source_unref(source);
    }

    GMainContext* context_ = g_main_context_new();
    GMainLoop* modal_ = g_main_loop_new(context_, FALSE);
};

}  // namespace

std::unique_ptr<Host> make_host() { return std::make_unique<Glib>(); }

}  // namespace hosts
