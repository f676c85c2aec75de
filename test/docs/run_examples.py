"""Builds and runs every C++ block of a Markdown page as a program, the way a user would, through pkg-config.

A `text` block that directly follows a program is what it must print. A first line such as
`// pkg-config: libuv` names further packages.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

SKIPPED = 77
EXAMPLE = re.compile(r"^```cpp\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```$)?", re.MULTILINE | re.DOTALL)


def flags_for(code: str, build: Path) -> list[str]:
    named = re.match(r"// pkg-config: (.*)", code)
    search = os.pathsep.join([str(build / "meson-uninstalled"), os.environ.get("PKG_CONFIG_PATH", "")])
    query = subprocess.run(
        ["pkg-config", "--cflags", "--libs", *(named[1].split() if named else []), "mayfly"],
        env={**os.environ, "PKG_CONFIG_PATH": search},
        stdout=subprocess.PIPE,
        text=True,
    )
    if query.returncode != 0:
        sys.exit(SKIPPED if named else 1)
    flags = shlex.split(query.stdout)
    return [*flags, *(f"-Wl,-rpath,{flag[2:]}" for flag in flags if flag.startswith("-L"))]


def passes(code: str, expected: str | None, compiler: list[str], build: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "example.cpp").write_text(code, encoding="utf-8")
        command = [*compiler, "-std=c++20", "example.cpp", "-o", "example", *flags_for(code, build)]
        if subprocess.run(command, cwd=folder).returncode != 0:
            return False
        run = subprocess.run(["./example"], cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, timeout=60)
    print(run.stdout, end="")
    return run.returncode == 0 and expected in (None, run.stdout)


def main(page: Path, build: Path, compiler: list[str]) -> None:
    text = page.read_text(encoding="utf-8")
    for example in EXAMPLE.finditer(text):
        if not passes(example["code"], example["output"], compiler, build):
            line = text.count("\n", 0, example.start()) + 1
            sys.exit(f"{page}:{line}: this example failed, or printed something else")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve(), sys.argv[3:])
