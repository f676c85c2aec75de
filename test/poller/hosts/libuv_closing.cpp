#include <mayfly/hosts/libuv.hpp>

#include "support/catch.hpp"

TEST_CASE("an adapter may go while its handle is being closed by the loop's owner") {
    static int closed = 0;
    uv_loop_t loop;
    uv_loop_init(&loop);
    {
        const mayfly::LibuvHost host(&loop);
        const auto close = [](uv_handle_t* handle, void*) {
            uv_close(handle, [](uv_handle_t*) { ++closed; });
        };
        uv_walk(&loop, close, nullptr);
    }
    uv_run(&loop, UV_RUN_DEFAULT);
    CHECK(closed == 1);
    CHECK(uv_loop_close(&loop) == 0);
}

TEST_CASE("a null loop is refused, and leaves the thread free to attach") {
    CHECK_THROWS_WITH(mayfly::LibuvHost(nullptr), contains("null"));
    CHECK_NOTHROW(mayfly::HostLink());
}
