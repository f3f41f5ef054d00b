"""`fixing.md`, for whoever takes the bug next."""

import shlex
from collections.abc import Iterator

from reprobisect.model import Result
from reprobisect.model.handover import GRAPH, KERNEL, TRACE, TRACEBACK, Lead
from reprobisect.model.text import one_line
from reprobisect.render import words
from reprobisect.render.markdown import code, fence, text

_HOLDS = {
    TRACEBACK: "the whole traceback of `repro.py`",
    GRAPH: "its graphs, from the first that was captured to the last",
    KERNEL: "the code that Inductor generated for it",
    TRACE: "its `TORCH_TRACE` log, which `tlparse` turns into pages",
}
_DOES = {
    "run": "This fails while the bug is there. It uses no sandbox, so read the program first",
    "verify": "This lays a patch over a copy of the build, and exits with 0 if it mends the bug",
    "check": "This runs the program on your own build, which is the `python` on PATH",
}


def guide(result: Result) -> str:
    return "\n\n".join(_sections(result)) + "\n"


def commands(result: Result) -> dict[str, str]:
    """By what they do. They are run in the triage's folder."""
    if result.environment is None or result.failure is None:
        return {}
    return {
        "run": shlex.join([str(result.environment.executable), "repro.py"]),
        "verify": f"reprobisect verify {result.id} --patch {'fix.diff' if result.fix else 'my.diff'}",
        "check": "reprobisect check repro.py",
    }


def place(lead: Lead) -> str:
    return f"{lead.file}:{lead.line}" if lead.line else lead.file


def _sections(result: Result) -> Iterator[str]:
    yield f"# Fixing: {text(one_line(words.title(result), 120))}"
    yield f"{text(result.reason)}\n\n`report.md` has all that the triage found."
    if result.fix and result.bisect:
        yield text(words.about_the_fix(result.fix, result.bisect.package))
    yield "## What to read"
    if result.layer:
        yield text(result.layer.summary)
    rows = [f"| {code(place(lead))} | {code(lead.name or '')} | {lead.why} |" for lead in result.files_to_read]
    yield "\n".join(["| file | code | why |", "|---|---|---|", *rows]) if rows else "No run points at one file."
    if result.debugging and result.debugging.sources:
        yield f"The Python files that ran are in {code(result.debugging.sources)}. Change a copy, and never those."
    if result.debugging and result.debugging.files:
        yield "## Logs\n\n" + "\n".join(f"- `{name}` holds {_HOLDS[name]}." for name in result.debugging.files)
    if known := commands(result):
        yield "## Commands\n\nRun them in this folder."
        yield from (f"{_DOES[name]}:\n\n{fence(command, 'sh')}" for name, command in known.items())
