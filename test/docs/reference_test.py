"""The reference is up to date, and the script that makes it notices what it should."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

MAKE = Path(__file__).resolve().parents[2] / "docs" / "reference" / "make.py"

HEADER = """#pragma once

namespace mayfly {
namespace detail {

class Mixin {
public:
    /// Never waits.
    int inherited() const { return 1; }
};

void internal();

}  // namespace detail

/// Holds a <b>, *starred* or [linked](away), and a `vector<int>`.
class Box : public detail::Mixin {
public:
    explicit Box(int size = {}) : secret_(size) {}

    /// Waits, even with ``` in its contract.
    void take(char mark = '{') { secret_ = mark; }
    void take_for(int span);

    /// Neither of these waits.
    int size() const;
    bool empty() const;

    // more
private:
    int secret_;
};

}  // namespace mayfly
"""


def make(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, MAKE, *arguments], capture_output=True, text=True, check=False)


class Reference(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.header = self.root / "sync/include/mayfly/box.hpp"
        self.header.parent.mkdir(parents=True)
        self.header.write_text(HEADER)
        (self.root / "docs/reference").mkdir(parents=True)
        self.assertEqual(make("--root", self.root).stderr, "")

    def complaint_after_adding(self, member: str) -> str:
        self.header.write_text(HEADER.replace("// more", member))
        run = make("--root", self.root, "--check")
        self.assertEqual(run.returncode, 1)
        return run.stderr

    def test_the_committed_pages_match_the_headers_and_every_declaration_has_a_contract(self) -> None:
        run = make("--check")
        self.assertEqual(run.returncode, 0, "\n" + run.stderr)

    def test_a_page_has_public_signatures_only_and_its_text_stays_text(self) -> None:
        page = (self.root / "docs/reference/sync.md").read_text()
        for shown in (
            r"Holds a \<b\>, \*starred\* or \[linked\](away), and a `vector<int>`.",
            "````c++\nclass Box {\n",
            "explicit Box(int size = {});",
            "void take(char mark = '{');",
            "int inherited() const;",
        ):
            self.assertIn(shown, page)
        self.assertNotRegex(page, "secret|internal|detail")

    def test_a_changed_header_makes_its_page_stale(self) -> None:
        self.assertRegex(self.complaint_after_adding("/// Never waits.\n    void clear();"), r"^\S*sync.md is stale")

    def test_a_declaration_without_a_contract_is_named(self) -> None:
        self.assertIn("box.hpp:29: clear has no /// contract", self.complaint_after_adding("void clear();"))

    def test_a_contract_must_say_whether_the_call_can_wait(self) -> None:
        self.assertIn("clear does not say", self.complaint_after_adding("/// Empties it.\n    void clear();"))


if __name__ == "__main__":
    unittest.main()
