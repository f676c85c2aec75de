"""Checks that each link between the manual's pages leads to a file and a heading, and that no page is orphaned."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page: Path) -> str:
    return re.sub(r"^(```+).*?^\1$", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def faults() -> Iterator[str]:
    reached = {PAGES[0]}
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub("`[^`]*`", "", prose(page))):
            target = (page.parent / file).resolve() if file else page
            reached.add(target)
            if not target.exists():
                yield f"{page}: there is no {file}"
            elif anchor and anchor not in anchors(target):
                yield f"{page}: {target.name} has no heading #{anchor}"
    yield from (f"{page}: no page links to it" for page in PAGES if page not in reached)


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
