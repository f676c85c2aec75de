#!/usr/bin/env python3
"""Writes the reference from the public headers, and fails if a declaration has no contract. Needs Doxygen."""

import argparse
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from declarations import TYPES, Declaration, Index

PARTS = {
    "routine": "Routines, tasks and cancellation",
    "sync": "Primitives",
    "poller": "The loop, input and output, threads and hosts",
    "timer": "Time",
}
SPEAKS_OF_WAITING = re.compile(r"\b(wait|block)", re.IGNORECASE)
INTRODUCTION = """\
# Reference

Every public declaration with its contract, in namespace `mayfly`. `<mayfly/mayfly.hpp>` includes all but `hook.hpp` and
`hosts/`; a header in `detail/` comes with those that need it. Overloads, and `_for` and `_until` forms, share the
contract above them. A call that can wait can throw `Cancelled`, unless it is shielded.

`docs/reference/make.py` writes these pages from the headers.
"""


def prose(contract: str) -> str:
    """Escapes what Markdown would take for markup. Code spans stay."""
    paragraphs = (" ".join(each.split()) for each in contract.split("\n\n"))
    markup = re.compile(r"(`[^`]+`)|([\\`*_<>\[\]&|~$]|^[#+=-]|(?<=^\d)[.)])")
    return "\n\n".join(markup.sub(lambda found: found[1] or "\\" + found[2], each) for each in paragraphs)


def fenced(code: str) -> str:
    # Not `cpp`, which marks a whole program.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}c++\n{code}\n{fence}"


def include_name(header: Path) -> str:
    return header.as_posix().rpartition("/include/mayfly/")[2]


def family(declaration: Declaration) -> str:
    return re.sub(r"_(for|until)$", "", declaration.name)


def shares_contract(declaration: Declaration, group: list[Declaration]) -> bool:
    """Overloads and timed forms do, and so does the whole paragraph under a contract that says "these"."""
    if declaration.contract:
        return False
    is_plural = "these" in re.split(r"\W+", group[0].contract.lower())
    return family(declaration) == family(group[-1]) or (is_plural and not declaration.starts_paragraph)


def groups(declarations: list[Declaration]) -> list[list[Declaration]]:
    """Gathers the declarations that share a contract."""
    found: list[list[Declaration]] = []
    for each in declarations:
        if found and shares_contract(each, found[-1]):
            found[-1].append(each)
        else:
            found.append([each])
    return found


def synopsis(declaration: Declaration) -> str:
    if declaration.kind not in TYPES and not declaration.members:
        return declaration.text
    body = ""
    for member in declaration.members:
        body += "\n" if member.starts_paragraph else ""
        body += "".join(f"/// {line}".rstrip() + "\n" for line in member.contract.splitlines())
        body += synopsis(member) + "\n"
    body = textwrap.indent(body.lstrip("\n"), "    ")
    if declaration.kind not in TYPES:
        return f"{declaration.text}\n// Its members:\n{body.rstrip()}"
    remark = "  // cannot be copied or moved" if declaration.is_pinned else ""
    access = "public:\n" if declaration.kind == "class" else ""
    return f"{declaration.text} {{{remark}\n{access}{body}}};" if body else f"{declaration.text} {{}};"


def faults(declarations: list[Declaration], owner: Declaration | None = None) -> Iterator[str]:
    """A type's contract speaks for its data, aliases and special members; for all, if "Nothing here waits"."""
    if owner and "Nothing here waits" in " ".join(owner.contract.split()):
        return
    for first, *_ in groups(declarations):
        yield from faults(first.members, first)
        if owner and (first.is_special() or first.kind not in ("function", *TYPES)):
            continue
        where = f"{os.path.relpath(first.header)}:{first.line}: {first.name}"
        if not first.contract:
            yield f"{where} has no /// contract"
        elif first.kind == "function" and not SPEAKS_OF_WAITING.search(first.contract):
            yield f'{where} does not say whether it can wait, such as with "Never waits."'


def pages(root: Path, declarations: list[Declaration]) -> dict[Path, str]:
    index = [INTRODUCTION]
    written = {}
    for part, title in PARTS.items():
        page = [f"# {title}\n\nPart of the [reference](../reference.md), which is made from the headers.\n"]
        index.append(f"## [{title}](reference/{part}.md)\n\n| Header | Declares |\n|---|---|")
        own = (each for each in declarations if each.header.is_relative_to(root / part))
        for header, found in groupby(own, lambda each: each.header):
            name = include_name(header)
            page.append(f"## {name}\n")
            sections = groups(list(found))
            for group in sections:
                code = fenced("\n".join(map(synopsis, group)))
                page.append(f"### `{group[0].name}`\n\n{prose(group[0].contract)}\n\n{code}\n")
            names = ", ".join(dict.fromkeys(f"`{group[0].name}`".replace("|", "\\|") for group in sections))
            index.append(f"| [{name}](reference/{part}.md#{re.sub(r'[./]', '', name)}) | {names} |")
        index.append("")
        written[root / "docs" / "reference" / f"{part}.md"] = "\n".join(page)
    return {root / "docs" / "reference.md": "\n".join(index), **written}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is stale")
    parser.add_argument("--root", type=Path, default=Path(__file__).parents[2], help="the source tree")
    arguments = parser.parse_args()

    root = arguments.root.resolve()
    index = Index([folder for part in PARTS for folder in (root / part).rglob("include")])
    declarations = sorted(index.public(), key=lambda each: (include_name(each.header), each.line))
    problems = list(dict.fromkeys(faults(declarations)))
    for path, text in pages(root, declarations).items():
        if not arguments.check:
            path.write_text(text, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            problems.append(f"{os.path.relpath(path)} is stale; run docs/reference/make.py")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
