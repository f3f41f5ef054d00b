"""Finding what a program times, and making it tell the harness."""

import re
from collections.abc import Iterator

import libcst as cst
from msgspec import Struct

from reprobisect.rewrite import devices, names
from reprobisect.rewrite.loops import is_over_cases
from reprobisect.rewrite.meter import Meter
from reprobisect.rewrite.parsed import Edit, Parsed, Statement, argument, called, last_name

WHOLE = "the program"
_WALL_CLOCKS = ("time.time", "time.perf_counter", "time.monotonic", "timeit.default_timer")
_CLOCK = re.compile(
    r"time\.(?:time|perf_counter|monotonic|process_time|thread_time|clock_gettime)(?:_ns)?"
    r"|timeit\.default_timer|datetime\.datetime\.(?:utc)?now"
)
# Where each takes the count of calls that its result covers; None where the result is for one call.
_TIMEIT_FUNCTIONS = {"timeit.timeit": 3, "timeit.repeat": 4}
_TIMEIT_METHODS = {"timeit": 0, "repeat": 1, "autorange": None}
_BENCHMARK_METHODS = ("timeit", "blocked_autorange", "adaptive_autorange")
_DEFAULT_NUMBER = "1000000"
_EXITS = ("sys.exit", "exit", "quit")


class Timing(Struct, frozen=True):
    node: cst.BaseExpression
    """Its value is a time."""
    work: tuple[cst.CSTNode, ...]
    """The code that it times."""
    per: str = ""
    """What to divide it by, to get seconds for one call."""
    is_empty: bool = False
    """Nothing runs between the start of its clock and the end."""


def find(program: Parsed) -> list[Timing]:
    return sorted([*elapsed(program), *_timer_calls(program)], key=lambda timing: program.span(timing.node))


def reporting(program: Parsed) -> str:
    """With the same lines. Each timing gets a name, and wall clocks give way to the harness's."""
    edits: list[Edit] = []
    taken: set[str] = set()
    for number, timing in enumerate(find(program), start=1):
        assigned = program.enclosing(timing.node, cst.Assign)
        name = last_name(assigned.targets[0].target) if assigned else ""
        name = name if name and name not in taken else f"timing {number}"
        taken.add(name)
        edits += program.surround(timing.node, f'_timing("{name}", ', f", per={timing.per})" if timing.per else ")")
    for call in program.find(cst.Call):
        if program.dotted(call.func) in _WALL_CLOCKS:
            edits.append(Edit(*program.span(call.func), Meter.clock))
        elif _takes_our_clock(program, call):
            end = program.span(call.args[-1].value)[1]
            edits.append(Edit(end, end, f", timer={Meter.clock}"))
    for loop in program.find(cst.For):
        if is_over_cases(program, loop):
            is_bare = isinstance(loop.iter, cst.Tuple) and not loop.iter.lpar
            opening, closing = ("_cases((", "))") if is_bare else ("_cases(", ")")
            edits += program.surround(loop.iter, opening, closing)
    return without_last_exit(Parsed(program.edited(edits)))


def timed_whole(program: Parsed) -> str:
    source = names.after_imports(without_last_exit(program), f"_start = {Meter.clock}()")
    wait = '__import__("torch").cuda.synchronize()\n' if devices.accelerator(program) == "cuda" else ""
    return f'{source.rstrip()}\n{wait}_timing("{WHOLE}", {Meter.clock}() - _start)\n'


def without_last_exit(program: Parsed) -> str:
    """`sys.exit(main())` would end the first round, and the others with it."""
    last = program.statements[-1] if program.statements else None
    call = called(last) if last and not program.enclosing(last, cst.FunctionDef) else None
    if last is None or call is None or program.dotted(call.func) not in _EXITS:
        return program.source
    return program.edited([program.rewrite(last, program.text(call.args[0].value) if call.args else "pass")])


def elapsed(program: Parsed, other_clock: str | None = None) -> Iterator[Timing]:
    """One reading of a clock less another. `other_clock` names a function that counts beside Python's own."""

    def is_clock(node: cst.CSTNode) -> bool:
        name = program.dotted(node.func) if isinstance(node, cst.Call) else ""
        return name == other_clock or bool(_CLOCK.fullmatch(name))

    readings: dict[str, list[cst.Assign]] = {}
    for assign in program.find(cst.Assign):
        if is_clock(assign.value) or program.text(assign.value) in readings:
            for target in assign.targets:
                readings.setdefault(program.text(target.target), []).append(assign)

    def read_at(node: cst.BaseExpression) -> cst.CSTNode | None:
        if is_clock(node):
            return node
        places = readings.get(program.text(node), [])
        earlier = [place for place in places if program.span(place) < program.span(node)]
        return next(reversed(earlier or places), None)

    for node in program.find(cst.BinaryOperation):
        if not isinstance(node.operator, cst.Subtract):
            continue
        end, start = read_at(node.left), read_at(node.right)
        if end and start:
            divisors = list(_count_of_calls(program, node))
            clock = start.value if isinstance(start, cst.Assign) else start
            if isinstance(clock, cst.Call) and program.dotted(clock.func).endswith("_ns"):
                divisors.append("1e9")
            work = _between(program, start, end)
            yield Timing(node, work, " * ".join(divisors), is_empty=not work or start is node.right)


def _count_of_calls(program: Parsed, difference: cst.BaseExpression) -> Iterator[str]:
    """The `n` of `elapsed / n`, where a loop runs `n` times. Any other divisor changes the unit."""
    counts = {program.text(call.args[-1].value) for call in program.find(cst.Call) if _is_range(call)}
    outer = program.parent(difference)
    while isinstance(outer, cst.BinaryOperation):
        if isinstance(outer.operator, cst.Divide) and program.text(outer.right) in counts:
            yield program.text(outer.right)
        outer = program.parent(outer)


def _is_range(call: cst.Call) -> bool:
    return last_name(call.func) == "range" and len(call.args) == 1


def _between(program: Parsed, start: cst.CSTNode, end: cst.CSTNode) -> tuple[Statement, ...]:
    first, last = program.statement(start), program.statement(end)
    block = program.siblings(first)
    if first is last:
        return (first,)
    return tuple(block[block.index(first) + 1 : block.index(last)]) if last in block else ()


def _timer_calls(program: Parsed) -> Iterator[Timing]:
    for call in program.find(cst.Call):
        name = last_name(call.func)
        position = _TIMEIT_FUNCTIONS.get(program.dotted(call.func))
        timer = _made_by(program, call.func.value) if isinstance(call.func, cst.Attribute) else None
        if position is not None:
            yield Timing(call, (argument(call, 0, "stmt") or call,), _number(program, call, position))
        elif timer:
            is_timeit, work = program.dotted(timer.func) == "timeit.Timer", argument(timer, 0, "stmt") or timer
            if is_timeit and name in _TIMEIT_METHODS:
                position = _TIMEIT_METHODS[name]
                yield Timing(call, (work,), "" if position is None else _number(program, call, position))
            elif _is_benchmark(program, timer) and name in _BENCHMARK_METHODS:
                yield Timing(call, (work,))


def _number(program: Parsed, call: cst.Call, position: int) -> str:
    number = argument(call, position, "number")
    return program.text(number) if number else _DEFAULT_NUMBER


def _made_by(program: Parsed, node: cst.BaseExpression) -> cst.Call | None:
    """The call of a Timer class that this is, or was last assigned from."""
    values = [
        assign.value
        for assign in (program.find(cst.Assign) if isinstance(node, cst.Name) else ())
        if last_name(assign.targets[0].target) == last_name(node) and program.span(assign) < program.span(node)
    ]
    value = values[-1] if values else node
    return value if isinstance(value, cst.Call) and program.dotted(value.func).endswith(".Timer") else None


def _is_benchmark(program: Parsed, call: cst.Call) -> bool:
    return program.dotted(call.func) == "torch.utils.benchmark.Timer"


def _takes_our_clock(program: Parsed, call: cst.Call) -> bool:
    """torch's own timer also waits for the GPU, so there it stays."""
    is_timeit = program.dotted(call.func) in (*_TIMEIT_FUNCTIONS, "timeit.Timer")
    is_free = bool(call.args) and not argument(call, 2, "timer") and not any(arg.star for arg in call.args)
    return is_free and (is_timeit or (_is_benchmark(program, call) and not devices.accelerator(program)))
