"""Rows, targets and tables: what each needs measured, and how it shows the figures."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Program:
    """An executable in the build directory's test/bench. harness/program.hpp gives its command line."""

    name: str
    file: str


@dataclass(frozen=True)
class Times:
    """At most `factor` times the figure of `peer`, by default the best peer on the row."""

    factor: float
    peer: Program | None = None

    def __str__(self) -> str:
        return f"{self.factor:g}x {self.peer.name if self.peer else 'best peer'}"

    def baseline(self, peers: Mapping[Program, float]) -> float | None:
        return peers.get(self.peer) if self.peer else min(peers.values(), default=None)


@dataclass(frozen=True)
class AtMost:
    """At most `limit`, in the row's unit."""

    limit: float
    factor = 1.0

    def __str__(self) -> str:
        return f"at most {self.limit:,g}"

    def baseline(self, _peers: Mapping[Program, float]) -> float:
        return self.limit


@dataclass(frozen=True)
class Row:
    """A workload at a size. Lower figures are better.

    `most_runs` caps the runs of a slow row. A machine with less memory than `gigabytes` leaves the row out.
    """

    name: str
    workload: str
    size: int = 1
    target: Times | AtMost | None = None
    unit: str = "ns"
    most_runs: int | None = None
    gigabytes: int = 0


Trial = tuple[Program, int]
"""One program at one size."""

Figures = Mapping[Trial, float]
"""A row's medians. A trial that could not run has none."""


def show_figure(figure: float | None) -> str:
    if figure is None:
        return ""
    return f"{figure:,.1f}" if figure < 100 else f"{figure:,.0f}"


def show_ratio(figure: float | None, baseline: float | None) -> str:
    return "" if figure is None or not baseline else f"{figure / baseline:.3f}"


@dataclass(frozen=True)
class Comparison:
    """A column for each program. The first of `subjects` is held to the targets."""

    title: str
    peers: tuple[Program, ...]
    subjects: tuple[Program, ...]
    rows: tuple[Row, ...]

    def trials(self, row: Row) -> list[Trial]:
        return [(program, row.size) for program in self.peers + self.subjects]

    def cells(self, row: Row, figures: Figures) -> dict[str, str]:
        found = {program: figure for (program, _), figure in figures.items()}
        peers = {peer: found[peer] for peer in self.peers if peer in found}
        ours = found.get(self.subjects[0])
        baseline = row.target.baseline(peers) if row.target else None
        verdict = ""
        if row.target and ours is not None and baseline is not None:
            verdict = "met" if ours <= row.target.factor * baseline else "missed"
        return {
            **{program.name: show_figure(found.get(program)) for program in self.peers + self.subjects},
            "to best peer": show_ratio(ours, min(peers.values(), default=None)),
            "ratio": show_ratio(ours, baseline) if isinstance(row.target, Times) else "",
            "target": str(row.target or ""),
            "result": verdict,
        }


@dataclass(frozen=True)
class Scaling:
    """One program, and a column for each size."""

    title: str
    program: Program
    sizes: tuple[int, ...]
    rows: tuple[Row, ...]

    def trials(self, _row: Row) -> list[Trial]:
        return [(self.program, size) for size in self.sizes]

    def cells(self, row: Row, figures: Figures) -> dict[str, str]:
        by_size = [figures.get(trial) for trial in self.trials(row)]
        return {
            **{f"{size:,}": show_figure(figure) for size, figure in zip(self.sizes, by_size)},
            "growth": show_ratio(by_size[-1], by_size[0]),
        }


Table = Comparison | Scaling
