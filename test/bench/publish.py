"""Puts the output of run.py into the manual."""

import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
PAGE = DOCS / "benchmarks.md"
MARKER = r"<!-- \./dev bench --publish: {} -->"
FIGURES = re.compile(f"(?<={MARKER.format('start')}\n).*(?={MARKER.format('end')})", re.DOTALL)


def publish(output: str) -> None:
    page, places = FIGURES.subn(lambda _: f"\n{output}\n", PAGE.read_text(encoding="utf-8"))
    if places != 1:
        sys.exit(f"{PAGE} has lost the comments between which its tables go")
    chart = subprocess.check_output([sys.executable, DOCS / "figures" / "peers.py"], input=output, text=True)
    PAGE.write_text(page, encoding="utf-8")
    (DOCS / "figures" / "peers.svg").write_text(chart, encoding="utf-8")
