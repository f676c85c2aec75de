#!/usr/bin/env python3
"""Prints the compiler's CPU time, in ms, for a file that only includes one header: `include LEVEL`, as in -O2.

Meson makes a copy for each header.
"""

import os
import resource
import subprocess
import sys

HEADER = "@HEADER@"
COMMAND = r"""@COMMAND@""".splitlines()
REPEATS = 3


def main(level: int) -> None:
    for _ in range(REPEATS):
        subprocess.run(
            [*COMMAND, "-std=c++20", f"-O{level}", "-x", "c++", "-c", "-", "-o", os.devnull],
            input=f"#include <{HEADER}>\n",
            env={**os.environ, "CCACHE_DISABLE": "1"},
            text=True,
            check=True,
        )
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print((used.ru_utime + used.ru_stime) * 1000 / REPEATS)


if __name__ == "__main__":
    if sys.argv[1:] == ["--list"]:
        print("include")
    else:
        main(int(sys.argv[2]))
