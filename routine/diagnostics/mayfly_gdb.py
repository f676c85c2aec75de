"""gdb commands for mayfly's routines, in a live process or a core file. Load with `source mayfly_gdb.py`.

Nothing is written to the process. To show a parked routine, an unwinder makes its saved registers the caller of
the thread's innermost frame, so gdb's own `frame`, `info locals` and `print` work on it.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Iterator, Optional

import gdb
from gdb.unwinder import Unwinder, register_unwinder

STATES = ("created", "ready", "running", "suspended", "waiting", "finished", "failed")
WORD = 8
LOST_STACK = (
    "its stack is missing from this core file: gdb's gcore saves zeros for memory that has guard regions. "
    "Attach to the live process, or have the kernel write the core (ulimit -c unlimited, then kill -ABRT)"
)


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def word(address: int) -> int:
    return int.from_bytes(read(address, WORD), "little")


def c_string(address: int) -> str:
    return gdb.Value(address).cast(gdb.lookup_type("char").pointer()).string(errors="backslashreplace")


def evaluate(expression: str) -> int:
    """As C, whatever the language of the selected frame is."""
    with gdb.with_parameter("language", "c"):
        return int(gdb.parse_and_eval(expression))


def register(*names: str) -> Optional[int]:
    """The first of these registers that the selected thread has."""
    for name in names:
        with suppress(ValueError):
            return int(gdb.newest_frame().read_register(name)) % 2**64
    return None


def words(address: int, names: str) -> dict[str, int]:
    """Names the words from `address` on. An underscore skips one."""
    return {name: word(address + WORD * place) for place, name in enumerate(names.split()) if name != "_"}


def saved_on_x86_64(context: int, switch: str) -> dict[str, int]:
    if switch == "ucontext":
        return words(context + 88, "r12 r13 r14 r15 _ _ rbp rbx _ _ _ rsp rip")
    return {**words(context + 8, "r15 r14 r13 r12 rbx rbp rip"), "rsp": context + 64}


def saved_on_arm64(context: int, switch: str) -> dict[str, int]:
    preserved = " ".join(f"x{number}" for number in range(19, 30))
    # Which bits of a return address are its signature. gdb asks each frame for them.
    masks = {name: mask for name in ("pauth_cmask", "pauth_dmask") if (mask := register(name))}
    if switch == "ucontext":
        return {**words(context + 352, f"{preserved} x30 sp pc"), **masks}
    saved = words(context + 80, f"{preserved} pc")
    return {**saved, **masks, "pc": saved["pc"] & ~masks.get("pauth_cmask", 0), "sp": context + 176}


def saved_registers(context: int, switch: str) -> dict[str, int]:
    is_arm64 = gdb.newest_frame().architecture().name().startswith("aarch64")
    return (saved_on_arm64 if is_arm64 else saved_on_x86_64)(context, switch)


@dataclass
class Routine:
    layout: dict[str, Any]
    address: int
    thread: gdb.InferiorThread
    running: int
    scheduler: int

    @property
    def on_thread(self) -> bool:
        return self.address == self.running

    def contexts(self) -> list[Optional[int]]:
        """Where its frames are saved, innermost first; None stands for the thread's registers.
        `on_thread_stack` puts a routine's frames on two stacks, and makes it trade stack pointers with the lender."""

        def context_of(routine: int) -> Optional[int]:
            return None if routine == self.running else word(routine + self.layout["stack_pointer"])

        found = [context_of(self.address)]
        loan = word(self.scheduler + self.layout["loan"])
        while loan:
            borrower, lender = (word(loan + self.layout[role]) for role in ("borrower", "lender"))
            if not borrower:
                raise gdb.GdbError(f"mayfly: {self}, but {LOST_STACK}")
            if lender == self.address:
                found[0] = word(loan + self.layout["lender_context"])
            if borrower == self.address:
                found.append(context_of(lender))
            loan = word(loan + self.layout["outer"])
        return found

    def field(self, name: str) -> int:
        return word(self.address + self.layout[name])

    @property
    def id(self) -> int:
        return self.field("id")

    @property
    def state(self) -> str:
        return STATES[self.field("state") & 0xFF]

    def __str__(self) -> str:
        text = f"routine {self.id}" if self.id else "routine 0 (the thread's own stack)"
        if extras := self.field("extras"):
            name = extras + self.layout["name"]
            if length := word(name + WORD):
                text += " " + repr(read(word(name), min(length, 200)).decode(errors="backslashreplace"))
        # The wait lies on the routine's stack, which a core file may lack.
        with suppress(gdb.MemoryError):
            if (wait := self.field("wait")) and (what := word(wait + self.layout["what"])):
                return f"{text}: waiting on {repr(c_string(what))[1:-1]}"
        return f"{text}: {self.state}"


def routines_of(thread: gdb.InferiorThread, layout: dict[str, Any]) -> list[Routine]:
    thread.switch()
    base = register("fs_base", "tpidr", "TPIDR_EL0")
    if base is None:
        raise gdb.GdbError("mayfly: these commands need x86-64, or arm64 and gdb 13")
    scheduler, running = word(base + layout["scheduler"]), word(base + layout["running"])
    if not scheduler:
        return []
    addresses = [word(scheduler + layout["thread_routine"])]
    address = word(scheduler + layout["routines"])
    while address:
        addresses.append(address)
        address = word(address + layout["next"])
    return [Routine(layout, each, thread, running, scheduler) for each in addresses]


def all_routines() -> Iterator[Routine]:
    """The selected thread's come first."""
    selected = gdb.selected_thread()
    if selected is None:
        raise gdb.GdbError("mayfly: there is no process or core file")
    try:
        text = c_string(evaluate("(unsigned long)&mayfly_debug_layout"))
    except gdb.error:
        raise gdb.GdbError("mayfly: this program is stripped, or does not use mayfly") from None
    if not text:
        return
    others = sorted((each for each in gdb.selected_inferior().threads() if each != selected), key=lambda each: each.num)
    frame = gdb.selected_frame()
    try:
        found = [routine for thread in [selected, *others] for routine in routines_of(thread, json.loads(text))]
    finally:
        selected.switch()
        frame.select()
    yield from found


class FrameId:
    def __init__(self, sp: gdb.Value, pc: gdb.Value) -> None:
        self.sp, self.pc = sp, pc


class ParkedUnwinder(Unwinder):
    def __init__(self) -> None:
        super().__init__("mayfly")
        self.thread: Optional[gdb.InferiorThread] = None
        self.registers: dict[str, int] = {}

    def show(self, thread: Optional[gdb.InferiorThread], registers: dict[str, int]) -> None:
        self.thread, self.registers = thread, registers
        gdb.invalidate_cached_frames()

    def __call__(self, frame: "gdb.PendingFrame") -> Optional["gdb.UnwindInfo"]:
        if not self.registers or frame.level() != 0 or gdb.selected_thread() != self.thread:
            return None
        # gdb takes a caller below its callee for a corrupt stack, so this frame claims the lowest address.
        lowest = gdb.Value(WORD).cast(frame.read_register("sp").type)
        info = frame.create_unwind_info(FrameId(lowest, frame.read_register("pc")))
        for name, value in self.registers.items():
            info.add_saved_register(name, gdb.Value(value.to_bytes(WORD, "little"), frame.read_register(name).type))
        return info


unwinder = ParkedUnwinder()


def find(argument: str) -> Routine:
    """The routine with this id, if it has frames."""
    if not argument.strip().isdecimal():
        raise gdb.GdbError("mayfly: give a routine's id; `mayfly list` shows them")
    unwinder.show(None, {})
    routine = next((each for each in all_routines() if each.id == int(argument)), None)
    if routine is None:
        raise gdb.GdbError(f"mayfly: there is no routine {argument}; `mayfly list` shows them")
    if not routine.on_thread and (not routine.field("stack_pointer") or routine.state in ("finished", "failed")):
        raise gdb.GdbError(f"mayfly: {routine}, and has no frames")
    return routine


def select(routine: Routine, part: int = 0) -> bool:
    """Makes gdb's stack one of the routine's, counted from the innermost. Returns whether it has another."""
    unwinder.show(None, {})
    routine.thread.switch()
    try:
        contexts = routine.contexts()
        saved = contexts[part]
        top = int(gdb.newest_frame().read_register("sp")) if saved is None else saved
        lost = not any(read(top, 8 * WORD) + read(top & ~0xFFF, 0x1000))
    except gdb.MemoryError:
        lost = True
    if lost:
        raise gdb.GdbError(f"mayfly: {routine}, but {LOST_STACK}")
    if saved is not None:
        unwinder.show(routine.thread, saved_registers(saved, routine.layout["switch"]))
        gdb.newest_frame().older().select()
    return part + 1 < len(contexts)


def print_frames(option: str) -> None:
    frame, count = gdb.selected_frame() if unwinder.registers else gdb.newest_frame(), 0
    while frame is not None:
        frame, count = frame.older(), count + 1
    gdb.execute(f"backtrace {option} -{count}")


class Mayfly(gdb.Command):
    """Commands for mayfly's routines."""

    def __init__(self) -> None:
        super().__init__("mayfly", gdb.COMMAND_STACK, prefix=True)


class List(gdb.Command):
    """List every thread's routines. A star marks the one that is on its thread."""

    def __init__(self) -> None:
        super().__init__("mayfly list", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        for routine in all_routines():
            print(f"{'*' if routine.on_thread else ' '} thread {routine.thread.num}, {routine}")


class Backtrace(gdb.Command):
    """Show a routine's frames: mayfly backtrace ID [full]. With `full`, their locals too."""

    def __init__(self) -> None:
        super().__init__("mayfly backtrace", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        number, _, option = argument.partition(" ")
        if option not in ("", "full"):
            raise gdb.GdbError("mayfly: the usage is `mayfly backtrace ID [full]`")
        thread = gdb.selected_thread()
        try:
            routine = find(number)
            has_more = select(routine)
            print(routine)
            print_frames(option)
            if has_more:
                select(routine, 1)
                print("called through on_thread_stack from:")
                print_frames(option)
        finally:
            unwinder.show(None, {})
            if thread is not None:
                thread.switch()


class Select(gdb.Command):
    """Make `backtrace`, `frame`, `info locals` and `print` see a routine: mayfly select ID.
    Frame 0 stays the thread's own. `mayfly select` alone goes back; do that before running on."""

    def __init__(self) -> None:
        super().__init__("mayfly select", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            routine = find(argument)
            select(routine)
            print(routine)
        else:
            unwinder.show(None, {})


def forget_selection(event: gdb.ContinueEvent) -> None:
    unwinder.registers = {}


register_unwinder(None, unwinder, replace=True)
gdb.events.cont.connect(forget_selection)
for command in (Mayfly, List, Backtrace, Select):
    command()
