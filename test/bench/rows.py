"""What run.py measures: the programs, and the tables of rows.

To add a row, register its workload in the programs that can run it, and list it here. A program is run
for every row whose workload it lists. A suite with programs of its own is another table.
"""

from model import AtMost, Comparison, Program, Row, Scaling, Table, Times

BOOST = Program("Boost", "bench_boost")
ST = Program("ST", "bench_state_threads")
GO = Program("Go", "bench_go")
STATIC = Program("mayfly static", "bench_mayfly_static")
SHARED = Program("mayfly shared", "bench_mayfly_shared")
SCALE = Program("mayfly static", "bench_scale")
UV_THREADS = Program("libuv", "threads/bench_threads_libuv")
EPOLL = Program("bare epoll", "network/bench_epoll")
REDIS = Program("redis-server", "network/bench_redis")

TABLES: tuple[Table, ...] = (
    Comparison(
        "Beside the peers",
        peers=(BOOST, ST, GO),
        subjects=(STATIC, SHARED),
        rows=(
            Row("resume", "resume", target=Times(1.5, BOOST)),
            Row("yield, 2 routines", "yield", 2, Times(0.2, BOOST)),
            Row("yield, 1,000 routines", "yield", 1_000, Times(0.3, BOOST)),
            Row("hand-off", "hand_off", target=Times(0.5, ST)),
            Row("timed hand-off", "timed_hand_off", 10_000, Times(0.2, BOOST)),
            Row("broadcast", "broadcast", 1_000, Times(0.5, ST)),
            Row("spawn and join, singly", "spawn_singly", target=Times(0.25, BOOST)),
            Row("spawn and join, 1,000 at a time", "spawn_batch", 1_000, Times(0.18, BOOST)),
            Row("channel, rendezvous", "rendezvous", target=Times(0.115, BOOST)),
            Row("channel, capacity 64", "buffered", 64, Times(0.25, BOOST)),
            Row("sleepers, CPU time", "sleepers", 10_000, Times(0.5, BOOST)),
            Row("punctuality", "punctuality", 400, Times(0.5, BOOST), unit="us"),
            Row("memory", "memory", 100_000, AtMost(5_000), unit="bytes", most_runs=1),
            Row("contended mutex", "mutex", 10, Times(0.5)),
            Row("select, 2 channels", "select", 2, Times(0.5)),
            Row("select, 64 channels", "select", 64, Times(0.5)),
            Row("generator step", "generator", target=Times(1.5, BOOST)),
            Row("skynet, 10,000 leaves, per leaf", "skynet", 10_000),
            # A million live stacks take seconds to fault in.
            Row(
                "skynet, 1,000,000 leaves, per leaf",
                "skynet",
                1_000_000,
                Times(0.5),
                most_runs=1,
                gigabytes=12,
            ),
        ),
    ),
    Comparison(
        "Timeouts that do not fire, among 10,000 others, and cancellation",
        peers=(),
        subjects=(STATIC, SHARED),
        rows=(
            Row("with_timeout, latest, no wait", "timeout_latest", 10_000, AtMost(50)),
            Row("with_timeout, latest, with a hand-off", "timeout_latest_parked", 10_000, AtMost(50)),
            Row("with_timeout, random, no wait", "timeout_random", 10_000),
            Row("with_timeout, random, with a hand-off", "timeout_random_parked", 10_000),
            Row("cancel 100,000 tasks, per task", "cancel", 100_000, most_runs=3),
        ),
    ),
    Comparison(
        "Inside each host loop",
        peers=(),
        subjects=tuple(
            Program(host, f"bench_in_{host}") for host in ("libuv", "glib", "libevent", "asio", "boost_asio", "qt")
        ),
        rows=(
            Row("host: idle wake-ups in 5 s", "idle_wake_ups", 5, unit="count", most_runs=1),
            Row("host: most iterations for a notify", "notify_iterations", 1_000, unit="count", most_runs=1),
            Row("host: its own posted callback", "host_post"),
            Row("host: a notify from host code", "notify"),
            Row("host: lateness of its own 2 ms timer", "host_timer", 50, unit="us"),
            Row("host: lateness of a routine's 2 ms sleep", "routine_sleep", 50, unit="us"),
        ),
    ),
    Comparison(
        "Busy routines under dispatch(1ms)",
        peers=(),
        subjects=(Program("mayfly static", "bench_dispatch"),),
        rows=(
            Row("dispatch: hand-off, against loop()", "hand_off_ratio", 3, AtMost(110), unit="%"),
            Row("dispatch: p99 CPU time, yields", "budget_yielding", 300, AtMost(1_200), unit="us"),
            Row("dispatch: p99 CPU time, 20 us slices", "budget_slices", 300, AtMost(1_200), unit="us"),
            Row("dispatch: p99 CPU time, never parks", "budget_computing", 300, AtMost(1_200), unit="us"),
        ),
    ),
    Comparison(
        "Servers on loopback: the server's CPU time, with a timeout on each TCP read but bare epoll's",
        peers=(
            EPOLL,
            Program("ST", "network/bench_state_threads"),
            Program("libuv", "network/bench_libuv"),
            Program("Go", "network/bench_go"),
        ),
        subjects=(Program("mayfly static", "network/bench_mayfly"),),
        rows=(
            Row("TCP request, 256 connections", "http", 256, Times(1.05, EPOLL)),
            Row("TCP system calls per 100 requests", "http_calls", 256, AtMost(210), "calls", 3),
            Row("TCP system calls, wrk on the same core", "http_calls_one_core", 256, AtMost(210), "calls", 3),
            Row("TCP request, 1 connection", "http", 1, most_runs=3),
            Row("TCP request, 10,000 connections", "http", 10_000, most_runs=3),
            Row("TCP connect, ask and close", "connect_and_close", 4_000),
            Row("TCP bulk, per 64 KiB received", "bulk", 16_384),
            Row("UDP round trip", "udp", 10_000),
            Row("TCP idle connection, heap", "idle_connection", 900, AtMost(255), unit="bytes", most_runs=1),
        ),
    ),
    Comparison(
        "The work queue under redis-benchmark: the server's CPU time for a push or a pop",
        peers=(REDIS,),
        subjects=(Program("work_queue", "network/bench_work_queue"),),
        rows=(
            Row("work queue, a request at a time", "queue", 1, most_runs=3),
            Row("work queue, 20 pipelined", "queue", 20, most_runs=3),
        ),
    ),
    Comparison(
        "Diagnostics",
        peers=(),
        subjects=(STATIC, SHARED),
        rows=(
            Row("switch with a trace recording", "traced_yield", 2, AtMost(30)),
            Row("dump of 100,000 routines, per routine", "dump", 100_000, AtMost(20_000), most_runs=3),
        ),
    ),
    Scaling(
        "Scaling with the number of waiters, children or timers",
        program=STATIC,
        sizes=(10, 1_000, 100_000),
        rows=(
            Row("scaling: notify_one", "notify_one", most_runs=3),
            Row("scaling: mutex", "mutex", most_runs=3),
            Row("scaling: channel", "rendezvous", most_runs=3),
            Row("scaling: semaphore", "semaphore", most_runs=3),
            Row("scaling: scope", "scope", most_runs=3),
            Row("scaling: TaskGroup", "task_group", most_runs=3),
            Row("scaling: call_after and cancel", "call_after", most_runs=3),
        ),
    ),
    Scaling(
        "From a thousand routines or timers to a million, with timers and sleeps in virtual time",
        program=SCALE,
        sizes=(1_000, 30_000, 1_000_000),
        rows=tuple(
            Row(f"million: {name}", workload, most_runs=1, gigabytes=8)
            for name, workload in (
                ("a pointer from stack to stack, no switch", "visit_stacks"),
                ("yield", "yield"),
                ("broadcast", "broadcast"),
                ("sleep, scattered deadlines", "scattered_sleeps"),
                ("sleep, equal deadlines", "equal_sleeps"),
                ("timer, scattered deadlines", "scattered_timers"),
                ("timer, equal deadlines", "equal_timers"),
                ("timer, 99% cancelled", "cancelled_timers"),
                ("timer, restarted", "restart"),
            )
        ),
    ),
    Comparison(
        "A burst of a million routines in timed waits",
        peers=(),
        subjects=(SCALE,),
        rows=tuple(
            Row(f"burst: {name}", workload, 1_000_000, target, unit, most_runs=1, gigabytes=8)
            for name, workload, target, unit in (
                ("each, while parked", "parked_bytes", AtMost(5_000), "bytes"),
                ("the process, 2 s after its end", "after_burst", AtMost(300), "MB"),
                ("the process, 4 s after, with 1% living on", "after_burst_some_live", AtMost(300), "MB"),
                ("longest hold-up of a sleeper afterwards", "stall_after_burst", None, "us"),
            )
        ),
    ),
    Comparison(
        "Other features; tasks are 100 at a time in a `TaskGroup`, and yield once",
        peers=(),
        subjects=(
            Program("mayfly static", "bench_features_static"),
            Program("mayfly shared", "bench_features_shared"),
        ),
        rows=tuple(
            Row(f"feature: {name}", workload, size, most_runs=3)
            for name, workload, size in (
                ("task, 8-byte capture", "capture_8", 1),
                ("task, 512-byte capture", "capture_512", 1),
                ("task, 4 KiB capture", "capture_4k", 1),
                ("task with a name", "named", 1),
                ("task, 16 frames of 1 KiB", "deep_stack", 16),
                ("task, 200 frames of 1 KiB", "deep_stack", 200),
                ("task, 10 stack sizes", "stack_sizes", 10),
                ("task, 1,000 stack sizes", "stack_sizes", 1_000),
                ("task at a Latch", "latch", 1),
                ("task with a RoutineLocal", "first_local", 1),
                ("RoutineLocal, one of 1", "locals", 1),
                ("RoutineLocal, one of 1,000", "locals", 1_000),
                ("make, run and drop a Routine", "routine", 1),
                ("make and drain a Generator of 10", "generator", 10),
                ("Future set by another task", "future", 1),
                ("Waker", "waker", 1),
                ("SharedMutex, 10 readers", "readers", 10),
                ("SharedMutex, 1,000 readers", "readers", 1_000),
                ("64-byte message, capacity 64", "messages_64", 64),
                ("4 KiB message, capacity 64", "messages_4k", 64),
                ("a plain throw and catch, for scale", "bare_throw", 1),
                ("with_timeout that expires", "timed_out", 1),
                ("join a task that threw", "failure", 1),
            )
        ),
    ),
    Comparison(
        "Streams, files and processes, beside the bare system calls and stdio",
        peers=(Program("bare", "io/bench_io_bare"),),
        subjects=(Program("mayfly static", "io/bench_io_static"), Program("mayfly shared", "io/bench_io_shared")),
        rows=tuple(
            Row(f"io: {name}", workload, size, most_runs=3)
            for name, workload, size in (
                ("pipes, 16 bytes there and back", "pipes", 16),
                ("Unix socket, 16 bytes there and back", "unix_sockets", 16),
                ("Unix socket, 1 MB there and back", "unix_sockets", 1_000_000),
                ("wait_readable, 16 bytes there and back", "borrowed", 16),
                ("UDP, 60 kB there and back", "udp", 60_000),
                ("read_line, 20 bytes", "read_line", 20),
                ("read_exact, 1 MB", "read_exact", 1_000_000),
                ("buffered write, 200 bytes", "buffered_write", 200),
                ("File read, 4 KiB", "file_read", 4_096),
                ("run_process, 1 MB of output", "run_process", 1_000_000),
            )
        ),
    ),
    Comparison(
        "Between threads that share one core, and the loop's other services",
        peers=(UV_THREADS,),
        subjects=(
            Program("mayfly static", "threads/bench_threads_static"),
            Program("mayfly shared", "threads/bench_threads_shared"),
        ),
        rows=(
            Row("threads: post, singly", "post"),
            Row("threads: post, 1,000 at a time", "post", 1_000),
            Row("threads: post, 1,000 with 512 bytes each", "post_large", 1_000, most_runs=3),
            Row("threads: offload, singly", "offload"),
            Row("threads: offload, 100 at a time", "offload", 100),
            Row("threads: channel, capacity 1", "thread_channel"),
            Row("threads: channel, capacity 1,024", "thread_channel", 1_024),
            Row("threads: channel, 4 senders", "many_senders", 4, most_runs=3),
            Row("threads: File write, 4 KiB", "file_write", 4_096, most_runs=3),
            Row("threads: look up localhost", "look_up", 80, most_runs=3),
            Row("threads: start and end one with a loop", "thread_with_loop", most_runs=3),
            Row("loop: raise a signal and take it", "signal", most_runs=3),
            Row("loop: a turn with a hook", "turn", most_runs=3),
            Row("loop: await a co_await of a task", "bridges", most_runs=3),
        ),
    ),
    Comparison(
        "Blocking calls: threads without the hooks, and routines with them",
        peers=(Program("plain", "hook/bench_plain"),),
        subjects=(Program("hooked", "hook/bench_hooked"),),
        rows=(
            Row("hooks: a call outside a guard", "outside_guard"),
            Row("hooks: a ready send or recv", "ready_socket"),
            Row("hooks: 200 hiredis clients, CPU per request", "hiredis", 200, Times(1)),
        ),
    ),
    Comparison(
        "The compiler's CPU time for `<mayfly/mayfly.hpp>` and for `<boost/fiber/all.hpp>`",
        peers=(Program("Boost", "compile/bench_boost"),),
        subjects=(Program("mayfly", "compile/bench_mayfly"),),
        rows=(
            Row("compile: the header, at -O0", "include", 0, Times(1), unit="ms"),
            Row("compile: the header, at -O2", "include", 2, Times(1), unit="ms"),
        ),
    ),
)
