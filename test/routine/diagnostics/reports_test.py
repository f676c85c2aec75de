"""What a sick program prints and writes, read as a user would read it."""

import json
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PATIENT = os.path.abspath(sys.argv.pop(1))
EMULATOR = shlex.split(os.environ.get("MESON_EXE_WRAPPER", ""))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def run(*arguments, program=PATIENT, **environment):
    return subprocess.run([*EMULATOR, program, *arguments], capture_output=True, text=True, env={**os.environ, **environment})


def trace(capacity, rounds):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        run("trace", path, str(capacity), str(rounds)).check_returncode()
        events = json.loads(path.read_bytes().decode("utf-8"))["traceEvents"]
    return events, {each["tid"]: each["args"]["name"] for each in events if each["ph"] == "M"}


class Reports(unittest.TestCase):
    def test_an_unhandled_exception_shows_its_throw_site_and_keeps_text_as_text(self):
        headline, first_frame, *_ = run("throw").stderr.splitlines()
        self.assertRegex(headline, r'^mayfly: routine \d+ "\{\} %s \\"q\\" \\\\ \\n \\x00 \\xff.*café" failed')
        self.assertTrue(headline.endswith(r'failed: "bad {header}\n%n"'), headline)
        self.assertRegex(first_frame, r"patient::parse_header\(\).* at .*patient.cpp:\d+")

    def test_a_stripped_program_gives_addresses(self):
        with tempfile.TemporaryDirectory() as folder:
            stripped = Path(folder, "stripped")
            subprocess.run([os.environ["STRIP"], PATIENT, "-o", stripped], check=True)
            report = run("throw", program=stripped, LD_LIBRARY_PATH=str(Path(PATIENT).parents[3])).stderr
        self.assertRegex(report, r"\n    0x[0-9a-f]+ \(.*stripped\+0x[0-9a-f]+\)\n")
        self.assertNotIn("parse_header", report)

    def test_an_overflow_shows_the_recursion_folded(self):
        outcome = run("overflow")
        self.assertEqual(outcome.returncode, -signal.SIGSEGV)
        self.assertRegex(outcome.stderr, r'"deep" overflowed[^$]*patient::recurse\(int\) at .*, \d\d times')

    def test_a_signal_frame_that_does_not_fit_is_an_overflow_too(self):
        self.assertIn('"deep" overflowed', run("signal_frame").stderr)

    def test_exit_reports_a_failure_whose_handle_it_never_destroys(self):
        self.assertEqual(run("exit").stderr.count('"unjoined" failed'), 1)

    def test_a_deadlock_shows_where_each_routine_stands(self):
        self.assertRegex(
            run("deadlock").stderr,
            r'"waiter": waiting on Conditional_variable\n  spawned at .*patient.cpp:\d+\n(    .*\n)*    patient::await_order',
        )

    def test_a_routine_that_keeps_swallowing_cancelled_is_named_once(self):
        report = run("swallow").stderr
        self.assertEqual(report.count('"stubborn" has swallowed Cancelled'), 1)
        self.assertIn("patient::swallow_for_a_while", report)

    def test_the_watchdog_reports_while_the_stall_goes_on(self):
        with subprocess.Popen([*EMULATOR, PATIENT, "stall"], stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as patient:
            self.assertRegex(patient.stderr.readline(), r'"reader" has held its thread for \d+ ms')
            patient.communicate("x")
        self.assertEqual(patient.returncode, 0)

    def test_a_signal_prints_the_dump_and_does_not_keep_the_loop_alive(self):
        outcome = run("signal")
        self.assertEqual(outcome.returncode, 0)
        self.assertRegex(outcome.stderr, r'"waiter": waiting[^$]*patient::await_order')

    def test_explore_prints_the_failing_seed_and_replays_it(self):
        seed = re.search(r"MAYFLY_SEED=(\d+)", run("explore").stderr)[1]
        self.assertIn(f"failed with seed {seed};", run("explore", MAYFLY_SEED=seed).stderr)
        self.assertIn(0, {run("explore", MAYFLY_SEED=str(other)).returncode for other in range(1, 30)})
        self.assertIn('MAYFLY_SEED must be the number that a failed run printed, not "x"', run("explore", MAYFLY_SEED="x").stderr)


class Traces(unittest.TestCase):
    def test_each_routine_has_a_track_whatever_its_name_holds(self):
        _, tracks = trace(1000, 5)
        odd = '{} %s "q" \\ \n \0 \ufffd\ufffd\ufffd\ufffd café'
        self.assertCountEqual(tracks.values(), ["thread", "loop", "source", odd])

    def test_slices_follow_one_another_and_say_why_they_ended(self):
        events, tracks = trace(1000, 5)
        slices = sorted((each for each in events if each["ph"] == "X" and each["name"] != "poll"), key=lambda each: each["ts"])
        for before, after in zip(slices, slices[1:]):
            self.assertAlmostEqual(before["ts"] + before["dur"], after["ts"], places=3)
        reasons = [each["args"]["then"] for each in slices if tracks[each["tid"]] == "source"]
        self.assertEqual(reasons[-2:], ["sleep", "finished"])
        self.assertIn("Channel::send", reasons)
        self.assertGreater(slices[-1]["ts"], 19_000)

    def test_an_arrow_leads_from_each_waker_to_the_slice_that_it_caused(self):
        events, tracks = trace(1000, 5)
        starts = {each["id"]: each for each in events if each["ph"] == "s"}
        arrows = [(starts[each["id"]], each) for each in events if each["ph"] == "f"]
        self.assertEqual(len(arrows), len(starts))
        for end in (end for arrow in arrows for end in arrow):
            around = [each for each in events if each["ph"] == "X" and each["tid"] == end["tid"]]
            self.assertTrue(any(each["ts"] <= end["ts"] < each["ts"] + each["dur"] for each in around), end)
        pairs = {(tracks[start["tid"]][:6], tracks[end["tid"]][:6]) for start, end in arrows}
        self.assertLessEqual({("thread", "source"), ("source", "{} %s "), ("loop", "source"), ("source", "thread")}, pairs)

    def test_a_long_run_keeps_only_its_last_events(self):
        events, tracks = trace(50, 100_000)
        self.assertLess(len(events), 100)
        self.assertIn("source", tracks.values())

    def test_an_unwritable_path_or_a_full_disk_is_a_clear_error(self):
        self.assertIn('cannot write the trace "/dev/null/t.json": Not a directory', run("trace", "/dev/null/t.json", "9", "1").stderr)
        self.assertIn("No space left on device", run("trace", "/dev/full", "9", "1").stderr)


unittest.main()
