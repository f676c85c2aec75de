// A routine calls libuv's file API in a straight line.

#include <fmt/core.h>

#include <mayfly/hosts/libuv.hpp>
#include <mayfly/mayfly.hpp>

namespace {

bool exists(const char* path) {
    using Done = mayfly::Completion<bool>;
    return mayfly::wait_for_callback<bool>([&](const Done& done) {
        // On the heap: the request goes on even if the routine is cancelled.
        auto* request = new uv_fs_t{};
        request->data = done.to_pointer();
        uv_fs_stat(uv_default_loop(), request, path, [](uv_fs_t* finished) {
            Done::from_pointer(finished->data)(finished->result == 0);
            uv_fs_req_cleanup(finished);
            delete finished;
        });
    });
}

}  // namespace

int main() {
    mayfly::LibuvHost host(uv_default_loop());
    auto task = mayfly::spawn([&] {
        for (const char* path : {"/", "/no/such/file"}) {
            fmt::print("{} {}\n", path, exists(path) ? "exists" : "is missing");
        }
        host.detach();
    });
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    task.join();
    return uv_loop_close(uv_default_loop());
}
