#!/usr/bin/env python3
"""Runs the benchmarks on one core, interleaved, and prints their medians as Markdown tables.

A missed target is only reported. A wrong result, a crash or a hang ends the run with an error.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from model import Figures, Program, Row, Table, Trial
from publish import publish
from rows import TABLES

STATUS_REFUSED = 3  # the system denied a resource, as older kernels do for 100,000 guarded stacks
TIMEOUT_SECONDS = 300
USER_SETTINGS = {"optimization": "2", "b_lto": False, "b_sanitize": "none", "b_coverage": False}


class Runner:
    """Runs the programs of one build directory, and keeps notes on what it had to leave out."""

    def __init__(self, build: Path, runs: int) -> None:
        self.folder = build.resolve() / "test" / "bench"
        self.runs = runs
        self.notes: list[str] = []
        self.listed: dict[Program, list[str]] = {}

    def measure(self, row: Row, trials: list[Trial]) -> Figures:
        """Returns the median of each trial that can run."""
        if row.gigabytes * 10**9 > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
            self.notes.append(f"Left out {row.name!r}: it needs {row.gigabytes} GB of memory.")
            return {}
        trials = [(program, size) for program, size in trials if row.workload in self.workloads(program)]
        samples: dict[Trial, list[float]] = defaultdict(list)
        for _ in range(min(self.runs, row.most_runs or self.runs)):
            for program, size in list(trials):
                output = self.call(program, row.workload, str(size))
                if output is None:
                    trials.remove((program, size))
                else:
                    samples[program, size].append(float(output))
        return {trial: statistics.median(samples[trial]) for trial in trials}

    def workloads(self, program: Program) -> list[str]:
        if program not in self.listed:
            if (self.folder / program.file).exists():
                self.listed[program] = (self.call(program, "--list") or "").split()
            else:
                self.listed[program] = []
                self.notes.append(f"Left out {program.name}: not installed, or {program.file} is not built.")
        return self.listed[program]

    def call(self, program: Program, *arguments: str) -> str | None:
        """Returns what the program printed, or None if the system refused it a resource."""
        shown = " ".join([program.file, *arguments])
        command = [str(self.folder / program.file), *arguments]
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            sys.exit(f"{shown} did not end within {TIMEOUT_SECONDS} s")
        if done.returncode == STATUS_REFUSED:
            self.notes.append(f"Left out `{shown}`: {done.stderr.strip()}")
            return None
        if done.returncode != 0:
            sys.exit(f"{shown} failed with status {done.returncode}: {done.stderr.strip()}")
        return done.stdout


def markdown(lines: list[dict[str, str]]) -> str:
    """Lays out the columns that have something in them."""
    widths = {
        column: max(3, len(column), *(len(line[column]) for line in lines))
        for column in lines[0]
        if any(line[column] for line in lines)
    }
    first = next(iter(widths))
    header = {column: column for column in widths}
    rule = {column: "-" * (width - 1) + ("-" if column == first else ":") for column, width in widths.items()}

    def lay_out(line: dict[str, str]) -> str:
        cells = (
            f"{line[column]:{'<' if column == first else '>'}{width}}" for column, width in widths.items()
        )
        return f"| {' | '.join(cells)} |"

    return "\n".join(map(lay_out, [header, rule, *lines]))


def report(table: Table, rows: list[Row], runner: Runner) -> str:
    lines = []
    for row in rows:
        if sys.stderr.isatty():
            print(f"measuring {row.name}", file=sys.stderr)
        figures = runner.measure(row, table.trials(row))
        lines.append({"workload": row.name, "unit": row.unit, **table.cells(row, figures)})
    return f"### {table.title}\n\n{markdown(lines)}\n"


def unusual_settings(options_file: Path) -> list[str]:
    """Returns a note for each build option that makes the figures differ from a user's."""
    return [
        f"Built with {option['name']}={option['value']}; the targets assume {USER_SETTINGS[option['name']]}."
        for option in json.loads(options_file.read_text())
        if USER_SETTINGS.get(option["name"], option["value"]) != option["value"] and option["value"] != []
    ]


def selected(table: Table, filters: list[str]) -> list[Row]:
    return [row for row in table.rows if any(text.lower() in row.name.lower() for text in filters)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--build", type=Path, required=True, help="a Meson build directory with benchmarks on"
    )
    parser.add_argument(
        "--runs", type=int, default=5, help="runs of each row; slow rows take fewer (default 5)"
    )
    parser.add_argument(
        "--publish", action="store_true", help="also rewrite the tables and the chart of docs/benchmarks.md"
    )
    parser.add_argument("filters", nargs="*", metavar="ROW_FILTER", help="run rows whose names contain this")
    arguments = parser.parse_intermixed_args()

    options_file = arguments.build / "meson-info" / "intro-buildoptions.json"
    if not options_file.exists():
        parser.error(f"{str(arguments.build)!r} is not a Meson build directory")
    if arguments.runs < 1:
        parser.error("--runs must be 1 or more")
    if arguments.publish and arguments.filters:
        parser.error("--publish replaces every table, so it takes no ROW_FILTER")
    for text in arguments.filters:
        if not any(selected(table, [text]) for table in TABLES):
            names = "".join(f"\n  {row.name}" for table in TABLES for row in table.rows)
            parser.error(f"no row's name contains {text!r}; the rows are:{names}")

    core = max(os.sched_getaffinity(0))  # core 0 tends to serve the interrupts
    os.sched_setaffinity(0, {core})
    runner = Runner(arguments.build, arguments.runs)
    reports = []
    for table in TABLES:
        if rows := selected(table, arguments.filters or [""]):
            reports.append(report(table, rows, runner))
            print(reports[-1], flush=True)
    print(
        f"Medians of interleaved runs (at most {arguments.runs}) on core {core}. Ratios are the static library's."
    )
    notes = runner.notes + unusual_settings(options_file)
    for note in notes:
        print(note)
    if arguments.publish:
        publish("\n".join([*reports, *(f"{note}\n" for note in notes)]))


if __name__ == "__main__":
    main()
