"""Uses the library from outside the tree: installed from a release archive, and as a Meson subproject.

usage: check_package.py MESON SOURCE BUILD COMPILER...
"""

import json
import os
import platform
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

MESON, SOURCE, BUILD, *COMPILER = sys.argv[1:]
PROGRAM = Path(__file__).with_name("program.cpp")
# The flag that protects branches, and what the switch may then claim: nothing about shadow stacks.
PROTECTION, CLAIM = {
    "x86_64": (["-fcf-protection"], "x86 feature: IBT"),
    "aarch64": (["-mbranch-protection=standard"], "AArch64 feature: BTI, PAC"),
}.get(platform.machine(), ([], ""))
HARDENED = ["-O2", "-flto", "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=3", *PROTECTION]
LOAD_PLUG_IN = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).run(b''))"

DEMO = Path(SOURCE, "demo", "producer_consumer.cpp")
CMAKE_PROJECT = f"""cmake_minimum_required(VERSION 3.16)
project(outside CXX)
find_package(mayfly 0.1 REQUIRED)
add_executable(demo "{DEMO}")
target_link_libraries(demo mayfly::mayfly)
"""
MESON_PROJECT = f"""project('outside', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=plain'])
executable('demo', '{DEMO}', dependencies: dependency('mayfly'))
"""

CLANG = shutil.which("clang++-19") or shutil.which("clang++")

Argument = str | Path


def unversioned(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if name in (".git", "build") or Path(folder, name, "meson-private").exists()]


class Installed(unittest.TestCase):
    options: list[str]
    compiler = COMPILER
    folder: Path
    environment: dict[str, str]

    @classmethod
    def setUpClass(cls) -> None:
        # Beside the build, so that a compiler cache sees the same relative paths each time.
        cls.folder = Path(tempfile.mkdtemp(dir=BUILD))
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        library = cls.folder / "prefix" / "lib"
        search = os.pathsep.join([str(library / "pkgconfig"), os.environ.get("PKG_CONFIG_PATH", "")])
        cls.environment = {**os.environ, "CXX": shlex.join(cls.compiler), "PKG_CONFIG_PATH": search}
        bare = ["-Dtests=false", "-Ddemos=false", "-Dbenchmarks=false", "-Ddebug=false"]

        # A repository of its own, so that uncommitted changes are tested too.
        shutil.copytree(SOURCE, cls.folder / "repository", ignore=unversioned)
        git = ["git", "-C", "repository", "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "Snapshot"]):
            cls.output(*git, *command)
        cls.output(MESON, "setup", "release", "repository", *bare)
        cls.output(MESON, "dist", "-C", "release", "--no-tests", "--formats=gztar")
        (archive,) = cls.folder.glob("release/meson-dist/*.tar.gz")
        shutil.unpack_archive(archive, cls.folder)

        source = archive.name.removesuffix(".tar.gz")
        cls.output(MESON, "setup", "build", source, f"--prefix={library.parent}", "--libdir=lib", *bare, *cls.options)
        cls.output(MESON, "install", "-C", "build")
        shutil.rmtree(cls.folder / "build")

    @classmethod
    def execute(cls, *command: Argument) -> subprocess.CompletedProcess[str]:
        return subprocess.run(command, cwd=cls.folder, env=cls.environment, capture_output=True, text=True)

    @classmethod
    def output(cls, *command: Argument) -> str:
        result = cls.execute(*command)
        if result.returncode != 0:
            raise AssertionError(f"{command} failed:\n{result.stdout}{result.stderr}")
        return result.stdout

    def build(self, name: str, *flags: str, package: str = "mayfly", source: Path = PROGRAM) -> Path:
        cflags, libs = (shlex.split(self.output("pkg-config", part, package)) for part in ("--cflags", "--libs"))
        run_paths = [f"-Wl,-rpath,{flag[2:]}" for flag in libs if flag.startswith("-L")]
        self.output(*self.compiler, "-std=c++20", *flags, source, "-o", name, *cflags, *libs, *run_paths)
        return self.folder / name

    def build_hooked(self, *flags: str) -> Path:
        return self.build("hooked", *flags, package="mayfly-hook", source=PROGRAM.with_name("hooked.cpp"))

    def assert_hooks_keep_address_sanitizer(self, *flags: str) -> None:
        program = self.build_hooked("-fsanitize=address", *flags)
        self.assert_silent(program)
        self.assert_reports("heap-buffer-overflow", program, "overflow")

    def assert_demo_runs(self, demo: Argument) -> None:
        self.assertIn("consumer 1: took product 9\n", self.output(demo, "--interval", "1"))

    def assert_cmake_finds_it(self) -> None:
        if not shutil.which("cmake"):
            self.skipTest("needs cmake")
        (self.folder / "CMakeLists.txt").write_text(CMAKE_PROJECT)
        self.output("cmake", "-S", ".", "-B", "cmake", "-GNinja", f"-DCMAKE_PREFIX_PATH={self.folder / 'prefix'}")
        self.assertIn("-fstack-clash-protection", self.output("cmake", "--build", "cmake", "--verbose"))
        self.assert_demo_runs("cmake/demo")

    def assert_plug_in_runs(self) -> None:
        self.assert_silent(sys.executable, "-c", LOAD_PLUG_IN, self.build("plug-in.so", "-shared", "-fPIC"))

    def assert_silent(self, *command: Argument) -> None:
        result = self.execute(*command)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def assert_reports(self, text: str, *command: Argument) -> None:
        result = self.execute(*command)
        self.assertIn(text, result.stderr)
        self.assertNotEqual(result.returncode, 0)

    def assert_no_executable_stack(self, binary: Path) -> None:
        self.assertRegex(self.output("readelf", "-lW", binary), r"GNU_STACK.* RW  ")


class Static(Installed):
    options = ["-Ddefault_library=static"]

    def test_every_header_is_installed(self) -> None:
        cflags = shlex.split(self.output("pkg-config", "--cflags", "mayfly"))
        self.output(*self.compiler, "-std=c++20", "-E", "-xc++", "-include", "mayfly/mayfly.hpp", os.devnull, *cflags)

    def test_the_demo_builds_through_pkg_config(self) -> None:
        self.assert_demo_runs(self.build("demo", source=DEMO))

    def test_the_demo_builds_through_cmake(self) -> None:
        self.assert_cmake_finds_it()

    def test_the_demo_builds_with_a_subproject_that_brings_no_tests_or_demos(self) -> None:
        wraps = self.folder / "outside" / "subprojects"
        wraps.mkdir(parents=True)
        (wraps.parent / "meson.build").write_text(MESON_PROJECT)
        url = (self.folder / "repository").as_uri()
        (wraps / "mayfly.wrap").write_text(f"[wrap-git]\nurl = {url}\nrevision = head\n[provide]\ndependency_names = mayfly\n")
        self.output(MESON, "setup", "outside/build", "outside", "--force-fallback-for=mayfly")
        targets = json.loads(self.output(MESON, "introspect", "outside/build", "--targets"))
        self.assertEqual([each["name"] for each in targets if each["type"] == "executable"], ["demo"])
        self.output(MESON, "compile", "-C", "outside/build", "demo")
        self.assert_demo_runs("outside/build/demo")

    @unittest.skipUnless(CLAIM, "needs an assembly switch")
    def test_the_switch_claims_branch_tracking_and_no_shadow_stack(self) -> None:
        members = self.output("readelf", "-n", "prefix/lib/libmayfly.a").split("File: ")
        (switch,) = (member for member in members if f"{platform.machine()}.S" in member)
        self.assertIn(CLAIM + "\n", switch)

    def test_a_hardened_program_runs_and_a_large_frame_meets_the_guard(self) -> None:
        program = self.build("hardened", *HARDENED)
        self.assert_silent(program)
        self.assert_no_executable_stack(program)
        self.assertNotIn("SHSTK", self.output("readelf", "-n", program))
        overflow = self.execute(program, "overflow")
        self.assertIn('"buggy" overflowed its 256 KiB stack', overflow.stderr)
        self.assertEqual(overflow.returncode, -signal.SIGSEGV)

    def test_address_sanitizer_reports_planted_bugs_and_nothing_else(self) -> None:
        program = self.build("asan", "-fsanitize=address")
        after_return = ["env", "ASAN_OPTIONS=detect_stack_use_after_return=1", program]
        self.assert_silent("env", "ASAN_OPTIONS=detect_stack_use_after_return=0", program)
        self.assert_silent(*after_return)
        self.assert_reports("stack-use-after-return", *after_return, "use-after-return")
        self.assert_reports("heap-use-after-free", *after_return, "use-after-free")
        self.assert_reports("detected memory leaks", *after_return, "leak")

    def test_a_plug_in_holds_it(self) -> None:
        self.assert_plug_in_runs()

    @unittest.skipUnless(CLANG, "needs clang")
    def test_a_program_from_clang_uses_it_hardened_or_with_address_sanitizer(self) -> None:
        self.compiler = [CLANG]
        self.assert_silent(self.build("clang", *HARDENED))
        program = self.build("clang", "-fsanitize=address")
        self.assert_silent(program)
        self.assert_reports("stack-use-after-return", program, "use-after-return")

    def test_the_hooks_work_hardened_and_beside_a_static_address_sanitizer(self) -> None:
        self.assert_silent(self.build_hooked(*HARDENED))
        is_clang = "clang" in self.output(*self.compiler, "--version")
        self.assert_hooks_keep_address_sanitizer("-static-libsan" if is_clang else "-static-libasan")

    def test_thread_sanitizer_reports_a_planted_race_and_nothing_else(self) -> None:
        # Older releases of it cannot start under the address randomisation of newer kernels.
        program = ["setarch", "-R", self.build("tsan", "-fsanitize=thread")]
        self.assert_silent(*program)
        self.assert_reports("data race", *program, "race")

    @unittest.skipUnless(shutil.which("valgrind"), "needs valgrind")
    def test_valgrind_reports_planted_bugs_and_nothing_else(self) -> None:
        valgrind = ["valgrind", "-q", "--error-exitcode=9", "--leak-check=full", self.build("plain")]
        self.assert_silent(*valgrind)
        self.assert_reports("Invalid write", *valgrind, "use-after-free")
        self.assert_reports("definitely lost", *valgrind, "leak")


class Shared(Installed):
    options = ["-Ddefault_library=shared", "-Db_lto=true", f"-Dcpp_args={' '.join(HARDENED)}"]

    def test_a_program_links_it(self) -> None:
        program = self.build("program")
        self.assertIn("libmayfly.so", self.output("readelf", "-d", program))
        self.assert_silent(program)

    def test_the_hooks_work_behind_address_sanitizer(self) -> None:
        self.assert_hooks_keep_address_sanitizer()

    def test_the_demo_builds_through_cmake(self) -> None:
        self.assert_cmake_finds_it()

    def test_a_plug_in_loads_it(self) -> None:
        self.assert_plug_in_runs()

    def test_it_needs_no_executable_stack_and_claims_no_shadow_stack(self) -> None:
        library = self.folder / "prefix" / "lib" / "libmayfly.so"
        self.assert_no_executable_stack(library)
        self.assertNotIn("SHSTK", self.output("readelf", "-n", library))


if __name__ == "__main__":
    result = unittest.main(argv=sys.argv[:1], exit=False, verbosity=2).result
    sys.exit(1 if not result.wasSuccessful() else 77 if result.skipped else 0)
