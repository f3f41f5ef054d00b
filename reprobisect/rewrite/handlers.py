"""The `try` statements of a program, and letting out what they catch."""

import re
from collections.abc import Iterable

import libcst as cst

from reprobisect.rewrite.parsed import Edit, Parsed, last_name, small

_IMPORTS = (cst.Import, cst.ImportFrom)
_REPORTING = re.compile(r"print\w*|format_exc|error|exception|warn\w*|info|write")


def attempts(program: Parsed) -> list[cst.Try]:
    """Those that go on after an error, and are no mere guard of an import."""
    return [
        node
        for node in program.find(cst.Try)
        if node.handlers
        and not all(isinstance(small(line) or line, _IMPORTS) for line in node.body.body)
        and not all(program.find(cst.Raise, handler) for handler in node.handlers)
    ]


def reports(program: Parsed, attempt: cst.Try) -> bool:
    """It shows or keeps the error, where one that handles it on purpose would just go on."""
    for handler in attempt.handlers:
        calls = [last_name(call.func) for call in program.find(cst.Call, handler.body)]
        name = program.text(handler.name.name) if handler.name else None
        if any(map(_REPORTING.fullmatch, calls)) or sum(n.value == name for n in program.find(cst.Name, handler)) > 1:
            return True
    return False


def catches_all(program: Parsed, attempt: cst.Try) -> bool:
    return any(not handler.type or last_name(handler.type).endswith("Exception") for handler in attempt.handlers)


def without(program: Parsed, nodes: Iterable[cst.Try]) -> str:
    """One at a time and from the end, since they may be nested."""
    numbers = sorted(map(program.find(cst.Try).index, nodes), reverse=True)
    for number in numbers:
        node = program.find(cst.Try)[number]
        parts = [part.body for part in (node, node.orelse, node.finalbody) if part]
        program = Parsed(program.edited([program.rewrite(node, "".join(map(program.body_text, parts)))]))
    return program.source


def letting_out(program: Parsed, attempt: cst.Try, kind: str, words: str) -> str:
    """Only errors of that kind and with those words get out, where the `try` also catches others on purpose."""
    start = program.source.rindex("\n", 0, program.span(attempt.handlers[0])[0]) + 1
    margin, name = program.indent(attempt), "_error"
    test = f"{kind!r} in repr(({name}, {name}.__cause__))" + (f" and {words!r} in str({name})" if words else "")
    handler = attempt.handlers[0]
    caught = program.text(handler.type) if handler.type else "BaseException"
    body = [f"if {test}:", "    raise"]
    if handler.name:
        body.append(f"{program.text(handler.name.name)} = {name}")
    body += program.body_text(handler.body).splitlines()
    lines = [f"except {caught} as {name}:", *(f"    {line}" for line in body)]
    return program.edited([Edit(start, start, "".join(f"{margin}{line}\n" for line in lines))])
