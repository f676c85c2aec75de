"""usage: run.py SWEEP LIBRARY [SCENARIO...]

Sweeps every scenario, each way in a process of its own so that first uses fail too. Then checks that no system
call of the library has escaped."""

import itertools
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

# With the arguments that the library gives them, these cannot fail, or only in a way that has its own test.
NOT_SWEPT = {
    *("clock_gettime", "getpid", "gettid", "nanosleep", "sched_yield", "sigaltstack", "timerfd_settime"),
    *("kill", "tgkill"),  # its own child, or its own thread
    "waitid",  # never blocks; fails when SIGCHLD is ignored
    "exit",  # never called: its address tells its frame
    *("timer_create", "timer_settime"),  # while the process dies of a stack overflow
}


def output_of(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def plain(name: str) -> str:
    return name.replace("64", "")


def system_calls_of(library: str) -> set[str]:
    known = re.findall(r"#define SYS_(\w+)", output_of("cpp", "-dM", text="#include <sys/syscall.h>"))
    used = re.findall(r" U (\w+)", output_of("nm", "--undefined-only", library))
    return set(map(plain, known)) & set(map(plain, used))


def main(sweep: str, library: str, *chosen: str) -> int:
    command = [*shlex.split(os.environ.get("MESON_EXE_WRAPPER", "")), sweep]

    def play(way: tuple[str, str, str]) -> "subprocess.CompletedProcess[str]":
        with tempfile.TemporaryDirectory() as folder:
            arguments = [*command, *way, f"{folder}/file"]
            return subprocess.run(arguments, input="", capture_output=True, text=True, check=False)

    scenarios = chosen or output_of(*command).split()
    ways = list(itertools.product(scenarios, ("allocations", "calls"), ("once", "lasting")))
    faults: set[str] = set()
    runs = failures = 0
    with ThreadPoolExecutor(4) as pool:  # they sleep for most of the time
        for way, run in zip(ways, pool.map(play, ways), strict=True):
            struck = [line.split("\t") for line in run.stdout.splitlines()]
            faults.update(name for _, name, _ in struck)
            starts = [index for index, (place, _, _) in enumerate(struck) if place != "then"]
            runs += len(starts)
            if run.returncode != 0:
                failures += 1
                print("FAILED", *way, f"with status {run.returncode} after", *(struck[starts[-1]] if starts else []))
                print(*run.stderr.splitlines()[-60:], sep="\n")
    print(f"{runs} runs of {len(scenarios)} scenarios met faults in {len(faults)} functions")

    escaped = set() if chosen else system_calls_of(library) - faults - NOT_SWEPT
    if escaped:
        print("FAILED: these need a stand-in in test/support/injector and a scenario:", *sorted(escaped))
    return 1 if failures or escaped else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
