"""The gdb commands, in the real gdb."""

import os
import resource
import shlex
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

PATIENT, SCRIPT = (os.path.abspath(sys.argv.pop(1)) for _ in range(2))
EMULATOR = shlex.split(os.environ.get("MESON_EXE_WRAPPER", ""))
LOOK = ["mayfly list", "mayfly backtrace 1 full", "mayfly select 1", "frame apply all -s -q print ticket"]


def gdb(commands, *files, program=PATIENT):
    command = [os.environ["GDB"], "-batch", "-nx", "-iex", "set debuginfod enabled off", "-x", SCRIPT, program, *files]
    command += [word for each in commands for word in ("-ex", each)]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace").stdout


def live(ailment, commands):
    """Runs the patient until it stops itself, and then gives the commands."""
    if not EMULATOR:
        return gdb([f"run {ailment}", *commands])
    with tempfile.TemporaryDirectory() as folder:
        stub = Path(folder, "stub")
        # The emulator does not tell gdb which bits of a return address are its signature.
        with subprocess.Popen([*EMULATOR, "-cpu", "max,pauth=off", "-g", stub, PATIENT, ailment]) as emulator:
            try:
                while not stub.exists() and emulator.poll() is None:
                    time.sleep(0.05)
                root = EMULATOR[EMULATOR.index("-L") + 1]
                return gdb([f"set sysroot {root}", f"target remote {stub}", "continue", *commands])
            finally:
                emulator.kill()


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def assert_lists_routines(self, output):
        self.assertIn("  thread 1, routine 0 (the thread's own stack): waiting on join\n", output)
        self.assertIn("  thread 1, routine 1 'waiter': waiting on Conditional_variable\n", output)
        self.assertIn("""routine 2 '{} %s "q" \\\\ \\n \\x00""", output)
        self.assertIn("  thread 1, routine 3: created\n", output)
        self.assertIn("* thread 1, routine 4 'stopper': running\n", output)

    def assert_shows_the_waiter(self, output):
        self.assert_lists_routines(output)
        self.assertRegex(output, r"#\d+ .*patient::await_order .*\n\s+ticket = 777\n")
        self.assertRegex(output, r"#\d+ .* mayfly_entry \(\)")
        self.assertIn("$1 = 777", output)
        self.assertNotIn("Backtrace stopped", output)


class Live(Case):
    def test_a_live_process_shows_any_routines_frames_and_locals(self):
        output = live("stop", [*LOOK, "mayfly select", "echo BACK\\n", "backtrace", "mayfly backtrace 0"])
        self.assert_shows_the_waiter(output)
        self.assertRegex(output, r"BACK\n[^$]*patient::stop_here[^$]*own stack[^$]*patient::park_and_stop")

    def test_on_thread_stack_leaves_each_routine_its_own_frames(self):
        output = live("lend", ["mayfly backtrace 0", "echo BORROWER\\n", "mayfly backtrace 1"])
        lender, borrower = output.split("BORROWER")
        self.assertIn("patient::lend_and_stop", lender)
        self.assertNotIn("borrow_stack", lender)
        self.assertRegex(borrower, r"(?s)patient::await_order.*enter_loan.*from:\n.*patient::borrow_stack.*mayfly_entry")
        self.assertNotIn("?? ()", borrower)

    def test_the_process_runs_on_unharmed(self):
        self.assertIn("exited normally", live("stop", ["mayfly select 1", "signal 0"]))


class Native(Case):
    """These need a gdb that starts the program itself, or a core file of it."""

    def test_mistakes_get_an_answer(self):
        output = gdb(["mayfly list", "run stop", "mayfly backtrace 99", "mayfly backtrace x", "mayfly backtrace 3"])
        for answer in ("there is no process", "there is no routine 99", "give a routine's id", "created, and has no frames"):
            self.assertIn(answer, output)

    def test_they_need_no_debug_information(self):
        plain = self.folder / "plain"
        subprocess.run(["strip", "--strip-debug", PATIENT, "-o", plain], check=True)
        library = f"set environment LD_LIBRARY_PATH {Path(PATIENT).parents[3]}"
        output = gdb([library, "run stop", "mayfly list", "mayfly backtrace 1"], program=plain)
        self.assert_lists_routines(output)
        self.assertIn("patient::await_order", output)

    def test_a_core_from_gcore_gives_the_right_frames_or_says_why_not(self):
        gdb(["run stop", f"gcore {self.folder}/core"])
        output = gdb(LOOK, self.folder / "core")
        self.assertIn("routine 1 'waiter': waiting", output)
        if "missing from this core file" in output:
            self.assertIn("have the kernel write the core", output)
            self.assertNotRegex(output, r"#[1-9]")
        else:
            self.assert_shows_the_waiter(output)

    def test_a_core_from_the_kernel_shows_them_too(self):
        most = resource.getrlimit(resource.RLIMIT_CORE)[1]
        if most == 0 or set("|/@") & set(Path("/proc/sys/kernel/core_pattern").read_text()):
            self.skipTest("this system does not write cores into the working directory")
        subprocess.run([PATIENT, "stop"], cwd=self.folder, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most)))
        self.assert_shows_the_waiter(gdb(LOOK, next(self.folder.iterdir())))


unittest.main()
