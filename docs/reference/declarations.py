"""Finds the public declarations. Doxygen says what they are and where; their text is the header's own."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

DOXYFILE = """
RECURSIVE = YES
EXTRACT_ALL = YES
GENERATE_XML = YES
GENERATE_HTML = NO
GENERATE_LATEX = NO
"""
TYPES = ("class", "struct")
# Comments and literals are tokens, so that the brackets inside them do not count.
TOKEN = re.compile(r"""//.*|"(?:\\.|[^"\\])*"|(?<!\w)'(?:\\.|[^'\\])'|::|\s:\s|[(){};]""")
NOISE = re.compile(r" *// NOLINT.*|\[\[gnu::\w+\]\]\s|, gnu::\w+|\binline (?!constexpr)")


@dataclass
class Declaration:
    kind: str
    name: str
    header: Path
    line: int
    contract: str
    text: str
    starts_paragraph: bool
    is_pinned: bool = False
    members: list["Declaration"] = field(default_factory=list)

    def is_plumbing(self) -> bool:
        """A member that only the library can use, or one of a private anonymous union, which Doxygen calls public."""
        return self.name.endswith("_") or (self.kind != "typedef" and bool(re.search("(?<!= )detail::", self.text)))

    def is_special(self) -> bool:
        """A constructor, a destructor, an assignment, or anything else that is defaulted or deleted."""
        return self.kind == "function" and bool(
            re.fullmatch(r"~?[A-Z]\w*|operator=", self.name) or re.search(r"= (default|delete);", self.text)
        )


@cache
def lines_of(header: Path) -> list[str]:
    return header.read_text(encoding="utf-8").splitlines()


def signature(source: str, has_body: bool) -> str:
    """The source up to its semicolon, or else up to its body or its member initialisers."""
    depth = 0
    for token in TOKEN.finditer(source):
        if depth == 0 and (token[0] == ";" or (has_body and token[0].strip() in ("{", ":"))):
            return source[: token.start()].rstrip() + ";"
        depth += (token[0] in ("(", "{")) - (token[0] in (")", "}"))
    raise ValueError(f"no end to {source[:80]!r}")


def read(kind: str, name: str, header: Path, line: int) -> Declaration:
    """Reads the declaration whose name is on `line`, and the `///` comment above it."""
    lines = lines_of(header)
    first = line - 1
    while not re.search(r"^\s*(//|$)|[;{}:]\s*(//.*)?$", lines[first - 1]):
        first -= 1
    above = first
    while lines[above - 1].lstrip().startswith("//"):
        above -= 1
    comment = [text.strip()[4:] for text in lines[above:first] if text.lstrip().startswith("///")]
    indent = len(lines[first]) - len(lines[first].lstrip())
    source = "\n".join(text[indent:] for text in lines[first:])
    text = source[: source.index(" {")] if kind in TYPES else signature(source, kind == "function")
    return Declaration(kind, name, header, line, "\n".join(comment), NOISE.sub("", text), not lines[above - 1])


def place(element: Element) -> tuple[Path, int]:
    location = next(element.iterfind("location")).attrib
    return Path(location["file"]), int(location["line"])


def using_declarations(compound: Element) -> Iterator[Declaration]:
    """The public ones, which Doxygen leaves out."""
    header, first = place(compound)
    last = int(next(compound.iterfind("location")).attrib["bodyend"])
    is_public = compound.attrib["kind"] == "struct"
    for line, text in enumerate(lines_of(header)[first:last], first + 1):
        if text in ("public:", "protected:", "private:"):
            is_public = text == "public:"
        elif is_public and (using := re.fullmatch(r"    using [\w:]+::(\w+);", text)):
            yield read("using", using[1], header, line)


def without_internal_bases(head: str) -> str:
    # A mixin gives way to the public base that it extends.
    head = re.sub(r"public detail::\w+<(\w+)>$", r"public \1", head)
    return re.sub(r" : (public )?detail::.*", "", head)


class Index:
    """What Doxygen found in some include folders."""

    def __init__(self, folders: list[Path]) -> None:
        with tempfile.TemporaryDirectory() as work:
            settings = DOXYFILE + "".join(f'INPUT += "{folder}"\n' for folder in folders)
            subprocess.run(["doxygen", "-"], input=settings, cwd=work, text=True, capture_output=True, check=True)
            trees = map(ElementTree.parse, Path(work, "xml").glob("*.xml"))
            found = (each for tree in trees for each in tree.iter("compounddef"))
            self.compounds = {each.findtext("compoundname", ""): each for each in found}

    def public(self) -> Iterator[Declaration]:
        """Everything at namespace scope in `mayfly`, outside `detail`. Names are relative to `mayfly`."""
        for name, compound in self.compounds.items():
            kind = compound.attrib["kind"]
            outermost, *scopes = name.split("::")
            if outermost != "mayfly" or "detail" in scopes:
                continue
            if kind == "concept":
                yield read(kind, "::".join(scopes), *place(compound))
            elif kind == "namespace":
                for each in self.contents(compound):
                    each.name = "::".join([*scopes, each.name])
                    if alias := re.match(r"using \w+ = (detail::\w+)", each.text):
                        each.members = self.members(self.compounds[f"mayfly::{alias[1]}"])
                    yield each

    def contents(self, compound: Element) -> Iterator[Declaration]:
        for member in compound.iterfind("sectiondef/memberdef[@prot='public']"):
            if member.attrib["kind"] != "friend":
                yield read(member.attrib["kind"], member.findtext("name", ""), *place(member))
        for inner in compound.iterfind("innerclass[@prot='public']"):
            name = inner.text or ""
            nested = self.compounds[name]
            each = read(nested.attrib["kind"], name.rpartition("::")[2], *place(nested))
            each.members = self.members(nested)
            each.text = without_internal_bases(each.text)
            each.is_pinned = self.is_pinned(nested)
            yield each

    def members(self, compound: Element) -> list[Declaration]:
        """The public members, with those inherited from `detail`."""
        own = sorted([*self.contents(compound), *using_declarations(compound)], key=lambda each: each.line)
        members = [each for each in own if not each.is_plumbing()]
        for base, is_public in self.internal_bases(compound):
            inherited = self.members(base) if is_public else []
            members += [each for each in inherited if not each.is_special() and each.name not in (m.name for m in own)]
        return members

    def internal_bases(self, compound: Element) -> Iterator[tuple[Element, bool]]:
        for base in compound.iterfind("basecompoundref"):
            if name := re.search(r"detail::\w+", base.text or ""):
                yield self.compounds[f"mayfly::{name[0]}"], base.attrib["prot"] == "public"

    def is_pinned(self, compound: Element) -> bool:
        is_root = compound.findtext("compoundname") == "mayfly::detail::Pinned"
        return is_root or any(self.is_pinned(base) for base, _ in self.internal_bases(compound))
