"""A program with what makes it check itself, and the one place where that becomes a script."""

import ast
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import fields

from reprobisect.model import Mode, Torchrun
from reprobisect.model.copying import replace
from reprobisect.rewrite import harness, modes, names, ranks
from reprobisect.rewrite.meter import Meter
from reprobisect.rewrite.parsed import Parsed


class InMode(Struct, frozen=True):
    """Runs the program's subject in a mode of our choosing."""

    mode: str
    compare: bool = True
    """Each call must do what the same call does in eager."""
    against_cpu: bool = False
    strides: bool = False
    sites: tuple[int, ...] | None = None
    """Which of the program's sites, by their order; None for all."""


class Calls(Struct, frozen=True):
    """What the harness saw at the calls of the subject."""

    entered: bool = False
    ran: bool = False
    compared: bool = False
    differs: bool = False
    may_round: bool = False
    """Not every call was seen to agree with eager in every bit."""
    both_raise: bool = False
    only_mode_raises: bool = False
    not_compared: str = ""

    @classmethod
    def read(cls, notes: Iterable[Mapping[str, Any]]) -> "Calls":
        told = {name: value for note in notes for name, value in note.items()}
        return cls(**{field.name: field.type(told[field.name]) for field in fields(cls) if field.name in told})


class OutputCheck(Struct, frozen=True):
    patterns: tuple[str, ...] = ()
    """The bug is there if the output matches them all."""
    command: str | None = None
    """The bug is there if this exits non-zero, given the output on stdin."""
    workers: bool = False
    """The bug is there if a thread or a child process dies."""

    @property
    def code(self) -> str:
        checks = []
        if self.patterns:
            checks.append(f"_never_prints({', '.join(map(repr, self.patterns))})")
        if self.command is not None:
            checks.append(f"_command_succeeds({self.command!r})")
        if self.workers:
            checks.append("_no_worker_dies")
        return f"_Output({', '.join(checks)})"


class Repro(Struct, frozen=True, dict=True):
    source: str
    """Plain Python, which stages may edit."""
    in_mode: InMode | None = None
    output: OutputCheck | None = None
    needs_engine: bool = False
    """It cannot pass unless Torch-TensorRT has built an engine."""
    watchdog: float | None = None
    """The seconds after which a hang is ended."""
    ends_threads: bool = False
    """Its threads would keep it from exiting after an error."""
    meter: Meter | None = None
    launch: Torchrun | None = None
    against_plain: bool = False
    """Each operator on DTensors must give what it gives on the whole tensors."""

    def render(self) -> str:
        return self._rendered[0]

    @property
    def has_own_check(self) -> bool:
        """Whether the statement that fails stands in `source`."""
        return self.output is None and self.in_mode is None and self.meter is None and not self.against_plain

    @cached_property
    def has_ranks(self) -> bool:
        """Whether it is a distributed program, whoever starts its processes."""
        may_join = "distributed" in self.source  # Spares the parsing of most programs.
        return self.launch is not None or (may_join and ranks.first_use_of_a_group(Parsed(self.source)) is not None)

    def source_lines(self, rendered: Iterable[int]) -> tuple[int, ...]:
        """The lines of `source` behind those of the script, without those of the harness."""
        added = self._rendered[1]
        return tuple(line if line < added.start else line - len(added) for line in rendered if line not in added)

    def with_source(self, source: str) -> "Repro":
        return replace(self, source=source)

    def in_eager(self, failing_lines: Collection[int] = ()) -> "Repro":
        """The control: the same program and check, with nothing compiled."""
        if self.in_mode:
            return replace(self, in_mode=replace(self.in_mode, mode=Mode.EAGER), needs_engine=False)
        return replace(self, source=modes.in_eager(Parsed(self.source), failing_lines), needs_engine=False)

    @cached_property
    def _rendered(self) -> tuple[str, range]:
        """The script, and the lines that were put above the program."""
        source, set_up, contexts = self.source, list(self._guards), []
        if self.in_mode:
            source, cell = _under_cell(Parsed(source), self.in_mode)
            set_up += cell
            contexts.append("_cell")
        elif self.needs_engine:
            source = modes.requiring_engine(Parsed(source))
        if self.against_plain:
            contexts.append("_like_plain_tensors()")
        opening, depth = self._opening(contexts)
        if self.launch and not self.output:  # A rank would not inherit the watchdog.
            set_up.insert(0, f"_launch({self.launch.processes})")
        top = "\n".join([*set_up, "", opening]) if set_up else opening
        called = set(Meter.helpers & names.read_in(source)) if self.meter else set()
        if self.needs_engine:
            called.add("_require_engine")
        filler = "    " * depth + "pass"
        top = harness.needed_by("\n".join([top + filler, *sorted(called)])) + top if top or called else ""
        if not top:
            return source, range(1, 1)
        lines, start = source.rstrip("\n").split("\n"), names.end_of_futures(source)
        if self.launch and not (self.meter or self.output):
            start = max(start, ranks.end_of_shared_imports(source))
        body = indented(source, lines, depth)[start:]
        if opening and not names.has_statements("\n".join(lines[start:])):
            body.append(filler)
        script = "".join(f"{line}\n" for line in lines[:start]) + top + "".join(f"{line}\n" for line in body)
        return script, range(start + 1, start + 1 + top.count("\n"))

    def _opening(self, contexts: list[str]) -> tuple[str, int]:
        """The lines under which the program is indented, and by how many levels."""
        if self.meter:
            return self.meter.opening, 1
        if self.output and self.launch:  # One check listens to all the ranks.
            listening = f"with {self.output.code}:\n    _launch({self.launch.processes})\n"
            return (f"{listening}    with {', '.join(contexts)}:\n", 2) if contexts else (listening, 1)
        if self.output:
            contexts = [self.output.code, *contexts]
        return (f"with {', '.join(contexts)}:\n", 1) if contexts else ("", 0)

    @property
    def _guards(self) -> Iterable[str]:
        if self.watchdog:
            yield from ("import faulthandler", "", f"faulthandler.dump_traceback_later({self.watchdog:g}, exit=True)")
        if self.ends_threads:
            yield from ("import os", "import sys", "")
            yield "sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(1))"


def _under_cell(program: Parsed, how: InMode) -> tuple[str, list[str]]:
    """The program with its sites sent to the cell, and the lines that make that."""
    sites = [site for number, site in enumerate(modes.find_sites(program)) if how.sites is None or number in how.sites]
    options = {
        "compare": how.compare,
        "as_reported": any(site.mode == how.mode for site in sites),
        "against_cpu": how.against_cpu,
        "strides": how.strides,
    }
    arguments = [f'"{how.mode}"', f"_to_{how.mode}"]
    if how.mode == Mode.COMPILE:
        arguments.append("_captured_a_graph")
    arguments += [f"{name}=True" for name, is_set in options.items() if is_set]
    if how.mode == Mode.TENSORRT:
        arguments.append("gradients=False")
    forms = sorted({"traces" if site.form == "converts" else site.form for site in sites})
    lines = [f"_cell = _Cell({', '.join(arguments)})", *(f"_site_{form} = _cell.{form}" for form in forms)]
    return modes.redirect(program, sites), lines


def indented(source: str, lines: list[str], levels: int = 1) -> list[str]:
    """But for the lines inside a string, whose blanks are part of its value."""
    strings = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant | ast.JoinedStr))
    inside = {line for node in strings for line in range(node.lineno, node.end_lineno or 0)}
    return [line if number in inside or not line else "    " * levels + line for number, line in enumerate(lines)]
