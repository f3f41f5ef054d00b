"""Doing what the reporter's command line did: setting torch's variables, and starting the ranks."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence

import libcst as cst

from reprobisect.intake.reading.launch import read_processes
from reprobisect.model import Gap, Missing, Program, Report, Torchrun, UserError
from reprobisect.model.copying import replace
from reprobisect.rewrite import Edit, Parsed, names, ranks
from reprobisect.rewrite.parsed import argument, last_name, string, with_keywords
from reprobisect.rewrite.repro import indented

DEFAULT_PROCESSES = 2
_MOST_PROCESSES = 8
_VARIABLE_OF = {
    "rank": "RANK",
    "global_rank": "RANK",
    "local_rank": "LOCAL_RANK",
    "world_size": "WORLD_SIZE",
    "world": "WORLD_SIZE",
    "size": "WORLD_SIZE",
}
_LOOPBACK = ("127.0.0.1", "localhost")
_URL = re.compile(r"tcp://([^:/]+):\d+")


def with_variables(program: Program, variables: Mapping[str, str]) -> Program:
    unset = {name: value for name, value in variables.items() if f'{name}"]' not in program.source.replace("'", '"')}
    if not unset:
        return program
    lines = [f"os.environ[{json.dumps(name)}] = {json.dumps(value)}" for name, value in unset.items()]
    source = names.prepend(program.source, "\n".join(["import os", "", *lines]))
    return program.mended(source, f"set {', '.join(unset)}, as the report's command does")


def with_ranks_joined(programs: Sequence[Program]) -> list[Program]:
    """A report may give one program for each rank, to be started side by side."""
    parts: dict[str | None, Program] = {}
    for program in (program for program in programs if "init_process_group" in program.source):
        with contextlib.suppress(cst.ParserSyntaxError, cst.CSTValidationError):
            parts.setdefault(_fixed_rank(Parsed(program.source)), program)
    parts.pop(None, None)
    numbers = [str(rank) for rank in range(len(parts))]
    if len(parts) < 2 or set(parts) != set(numbers) or any("__future__" in part.source for part in parts.values()):
        return list(programs)
    lines = ["import os", ""]
    for rank in numbers:
        source = parts[rank].source
        lines += [f'if os.environ["RANK"] == "{rank}":', *indented(source, source.split("\n"))]
    shown = tuple(output for part in parts.values() for output in part.shown)
    whole = replace(parts["0"].mended("\n".join(lines), "joined the programs of its ranks"), shown=shown)
    return [whole, *(program for program in programs if program not in parts.values())]


def with_launch(program: Program, stated: int | None) -> Program:
    """`stated` is the number of processes in the report's command."""
    parsed = Parsed(program.source)
    stated = read_processes(program.source.split("\n")) or stated
    reads_its_rank = bool(stated and re.search(r"""['"](?:LOCAL_)?RANK['"]""", program.source))
    if ranks.feigns_its_ranks(parsed) or not (ranks.first_use_of_a_group(parsed) or reads_its_rank):
        return program
    program = program.mended(parsed.edited(_to_loopback(parsed)), "made its ranks meet on loopback")
    if ranks.starts_its_ranks(parsed) or _is_a_world_of_one(parsed, is_launched=stated is not None):
        return program
    if (only := _fixed_rank(parsed)) is not None:
        return replace(program, gap=program.gap or Gap(Missing.CODE, f"is the program of rank {only} alone"))
    processes = _size(parsed, stated)
    if processes > _MOST_PROCESSES:
        lack = f"needs {processes} processes, and without `--nproc` at most {_MOST_PROCESSES} are started"
        return replace(_ready_for_a_launch(program), gap=program.gap or Gap(Missing.PROCESSES, lack))
    return _ready_for_a_launch(program).launched(Torchrun(processes))


def _size(program: Parsed, stated: int | None) -> int:
    """A command for a whole cluster says less than the program's own needs do."""
    implied = ranks.implied_size(program)
    if stated and stated <= _MOST_PROCESSES:
        return max(stated, implied or 1)
    return implied or max(DEFAULT_PROCESSES, ranks.highest_rank(program) + 1)


def with_processes(report: Report, processes: int | None) -> Report:
    """With the user's number of processes in place of the one that was implied."""
    if processes is None:
        return report
    return replace(report, programs=tuple(_with_processes(program, processes) for program in report.programs))


def _with_processes(program: Program, processes: int) -> Program:
    parsed = Parsed(program.source)
    if program.gap and program.gap.what is Missing.PROCESSES:
        program = replace(program, gap=None)
    if not (ranks.starts_its_ranks(parsed) and ranks.first_use_of_a_group(parsed)):
        return program.launched(Torchrun(processes))
    own = ranks.spawned_size(parsed)
    source = next(ranks.resized(parsed, own, processes), None) if own else None
    if source is None:
        raise UserError("the program starts its ranks itself, in a way that --nproc cannot change; leave it out")
    return program.mended(source, f"made it start {processes} processes, and not {own}")


def _to_loopback(program: Parsed) -> Iterator[Edit]:
    hosts = [value for name, value, _ in _variables_set(program) if name == "MASTER_ADDR"]
    hosts += filter(None, (argument(call, 0, "host_name") for call in ranks.calls_of(program, "TCPStore")))
    yield from (program.replace(host, '"127.0.0.1"') for host in hosts if string(host) not in (None, *_LOOPBACK))
    for node in program.find(cst.SimpleString):
        found = _URL.fullmatch(string(node) or "")
        if found and found[1] not in _LOOPBACK:
            yield program.replace(node, node.value.replace(found[1], "127.0.0.1"))


def _variables_set(program: Parsed) -> Iterator[tuple[str | None, cst.BaseExpression, bool]]:
    """Each with its value, and whether that is only a default."""
    for node in program.walk():
        if isinstance(node, cst.Assign) and isinstance(target := node.targets[0].target, cst.Subscript):
            if program.dotted(target.value) == "os.environ":
                yield program.text(target.slice[0]).strip("\"'"), node.value, False
        elif isinstance(node, cst.Call) and program.dotted(node.func) == "os.environ.setdefault" and node.args[1:]:
            yield string(node.args[0].value), node.args[1].value, True
        elif isinstance(node, cst.Call) and program.dotted(node.func) == "os.environ.update":
            yield from ((given.keyword.value, given.value, False) for given in node.args if given.keyword)
            yield from ((string(item.key), item.value, False) for item in program.find(cst.DictElement, node))


def _given(program: Parsed, keyword: str, with_defaults: bool) -> set[str]:
    """The constants that the program itself gives as its `rank` or its `world_size`."""
    calls = ranks.calls_of(program, *ranks.JOINS)
    numbers = (ranks.integer(program, argument(call, None, keyword)) for call in calls)
    variables = (
        string(value)
        for name, value, is_default in _variables_set(program)
        if name == keyword.upper() and (with_defaults or not is_default)
    )
    return {*(number.value for number in numbers if number), *filter(None, variables)}


def _is_a_world_of_one(program: Parsed, is_launched: bool) -> bool:
    return _given(program, "world_size", with_defaults=not is_launched) == {"1"}


def _fixed_rank(program: Parsed) -> str | None:
    given = _given(program, "rank", with_defaults=False)
    return given.pop() if len(given) == 1 else None


def _ready_for_a_launch(program: Program) -> Program:
    for edits, repair in (
        (_arguments_from_variables, "took its rank from the launch, and not from its arguments"),
        (_calls_of_workers, "called its function for one rank, which nothing did"),
    ):
        parsed = Parsed(program.source)
        if changes := list(edits(parsed)):
            program = program.mended(names.with_import(parsed.edited(changes), "os"), repair)
    return _with_a_group(program)


def _from_the_launch(name: str) -> str | None:
    variable = _VARIABLE_OF.get(name.lstrip("-").replace("-", "_").lower())
    return variable and f'int(os.environ["{variable}"])'


def _arguments_from_variables(program: Parsed) -> Iterator[Edit]:
    for call in ranks.calls_of(program, "add_argument"):
        option = string(argument(call, 0)) or ""
        if option != "--size" and (value := _from_the_launch(option)):
            may_be_left_out = {"required": None} if option.startswith("-") else {"nargs": '"?"'}
            yield with_keywords(program, call, {"default": value, **may_be_left_out})
    for node in program.find(cst.Assign):
        if "sys.argv[" in program.text(node.value) and (value := _from_the_launch(last_name(node.targets[0].target))):
            yield program.replace(node.value, value)


def _calls_of_workers(program: Parsed) -> Iterator[Edit]:
    for function in program.module.body:
        if isinstance(function, cst.FunctionDef) and len(program.names[function.name.value]) == 1:
            values = [_from_the_launch(given.name.value) for given in function.params.params if not given.default]
            if values and all(values):
                end = len(program.source)
                yield Edit(end, end, f"\n\n{function.name.value}({', '.join(map(str, values))})\n")


def _with_a_group(program: Program) -> Program:
    """A fragment takes for granted that its ranks have met. A mesh makes them meet by itself."""
    parsed = Parsed(program.source)
    first = ranks.first_use_of_a_group(parsed)
    if (
        first is None
        or ranks.calls_of(parsed, "init_process_group", "init_rpc")
        or last_name(first.func) in ranks.MESHES
    ):
        return program
    packages = {module.partition(".")[0] for module in names.modules(program.source)}
    if packages - ranks.KNOWN_PACKAGES:
        return program  # Another package may make them meet.
    joining = 'import torch.distributed\n\ntorch.distributed.init_process_group("gloo")'
    return program.mended(names.after_imports(program.source, joining), "made its ranks join a group on gloo")
