"""Runs clang-tidy once on each tracked source file, however many targets build it."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Versions before 21 also match every check against the system headers, which takes most of their time.
CLANG_TIDY = "clang-tidy-22"


def findings(source: str, database: Path) -> str:
    command = [CLANG_TIDY, "--quiet", "-p", str(database), "--extra-arg=-Wno-unknown-warning-option", source]
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return "" if run.returncode == 0 else run.stdout


def main(build: Path) -> None:
    commands = json.loads((build / "compile_commands.json").read_text())
    database = build / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(list({each["file"]: each for each in commands}.values())))

    # A file that only a script builds gets the flags of its nearest neighbour.
    sources = subprocess.check_output(["git", "ls-files", "*.cpp"], text=True).splitlines()
    sources.sort(key=os.path.getsize, reverse=True)  # so that no core idles while a long one finishes
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = [text for text in pool.map(lambda source: findings(source, database), sources) if text]
    print(*failures, f"clang-tidy: {len(sources)} files, {len(failures)} with findings", sep="\n")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
