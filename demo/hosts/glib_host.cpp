// A GLib timeout wakes a routine, which counts down and quits the main loop.

#include <fmt/core.h>

#include <mayfly/hosts/glib.hpp>
#include <mayfly/mayfly.hpp>

int main() {
    GMainLoop* main_loop = g_main_loop_new(nullptr, FALSE);
    const mayfly::GlibHost host;

    mayfly::Semaphore ticks(0);
    const auto tick = [](gpointer semaphore) -> gboolean {
        static_cast<mayfly::Semaphore*>(semaphore)->release();
        return G_SOURCE_CONTINUE;
    };
    g_timeout_add(100, tick, &ticks);

    auto countdown = mayfly::spawn([&] {
        for (int left = 3; left > 0; --left) {
            fmt::print("{}\n", left);
            ticks.acquire();
        }
        fmt::print("lift-off\n");
        g_main_loop_quit(main_loop);
    });
    g_main_loop_run(main_loop);
    countdown.join();
    g_main_loop_unref(main_loop);
}
