"""Letting out the exceptions that a `try` only prints."""

import re

import libcst as cst

from reprobisect.model import Program
from reprobisect.rewrite import Edit, Parsed
from reprobisect.rewrite.parsed import called, last_name

_REPORTING = re.compile(r"print\w*|format_exc|error|exception|warn\w*|info|write")
_MOST_TRIED_ALONE = 2


def without_swallowing(program: Program) -> list[Program]:
    """With no such `try`; then without each of the last ones alone, since an earlier error may be meant to happen."""
    if "except" not in program.source:
        return []
    parsed = Parsed(program.source)
    swallowers = [node for node in parsed.find(cst.Try) if _swallows(parsed, node)]
    choices = [swallowers, *([node] for node in reversed(swallowers[1:][-_MOST_TRIED_ALONE:]))] if swallowers else []
    repair = "removed a `try` that swallowed the exception"
    return [program.mended(parsed.edited(_unwrapped(parsed, node) for node in nodes), repair) for nodes in choices]


def _swallows(parsed: Parsed, node: cst.Try) -> bool:
    guards_import = (
        bool(parsed.find(cst.Import, node.body) or parsed.find(cst.ImportFrom, node.body)) and len(node.body.body) < 3
    )
    is_expected = (
        bool(parsed.find(cst.Raise, node.orelse) or parsed.find(cst.Assert, node.orelse)) if node.orelse else False
    )
    return (
        bool(node.handlers)
        and not guards_import
        and not is_expected
        and all(_only_reports(parsed, h) for h in node.handlers)
    )


def _only_reports(parsed: Parsed, handler: cst.ExceptHandler) -> bool:
    if parsed.find(cst.Raise, handler):
        return False
    reports = any((call := called(line)) and _REPORTING.fullmatch(last_name(call.func)) for line in handler.body.body)
    keeps_error = (
        handler.name is not None and len(re.findall(rf"\b{parsed.text(handler.name.name)}\b", parsed.text(handler))) > 1
    )
    return (
        reports or keeps_error or bool(re.fullmatch(r"pass|continue|print\(.*", parsed.body_text(handler.body).strip()))
    )


def _unwrapped(parsed: Parsed, node: cst.Try) -> Edit:
    parts = [part.body for part in (node, node.orelse, node.finalbody) if part]
    return parsed.rewrite(node, "".join(parsed.body_text(part) for part in parts))
