"""Marking expressions for the guest's `values` probe, and reading what it saw."""

import ast
import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import libcst as cst
from msgspec import Struct, field

from reprobisect.rewrite.parsed import Edit, Parsed

PROBE = "values"


class Value(Struct, frozen=True):
    kind: str
    """tensor, module, function, number, text, constant, list, tuple, dict or object."""
    text: str | None = None
    """As a Python literal, if it is small."""
    shape: tuple[int, ...] = ()
    dtype: str = ""
    strides: tuple[int, ...] | None = None
    """None if contiguous."""
    device: str = "cpu"
    requires_grad: bool = False
    leaf: bool = True
    plain: bool = False
    nan: bool = False
    own: bool = False
    """Defined by the program."""
    type: str = ""
    items: tuple["Value", ...] = ()
    length: int = 0
    tensors: bool = False
    numpy: bool = False
    digest: str = ""
    shown: str = ""
    """As `print` writes it, from the probe that records that."""

    @property
    def holds_tensors(self) -> bool:
        return self.kind == "tensor" or self.tensors

    @property
    def literal(self) -> Any:
        """Raises ValueError if there is none."""
        try:
            return ast.literal_eval(self.text or "")
        except (SyntaxError, TypeError, RecursionError, MemoryError) as error:
            raise ValueError(self.text) from error


class Seen(Struct):
    """What one expression evaluated to."""

    values: list[Value] = field(default_factory=list)
    """On its first few visits."""
    order: int = 0
    """When it was first evaluated."""
    visits: int = 0
    digest: str = ""
    """Of all its visits."""
    last_digest: str = ""
    nan: bool = False

    @property
    def first(self) -> Value:
        return self.values[0]


def marked(program: Parsed, nodes: Sequence[cst.BaseExpression]) -> str:
    """The program with the same lines. `nodes` come outer ones first."""
    return program.edited(marks(program, nodes))


def marks(program: Parsed, nodes: Sequence[cst.BaseExpression]) -> list[Edit]:
    openings, closings = [], []
    for number, node in enumerate(nodes):
        opening, closing = program.surround(node, f"_probe_({number}, (", "))")
        openings.append(opening)
        closings.append(closing)
    return [*closings, *openings]


def read_seen(nodes: Sequence[cst.BaseExpression], notes: Iterable[Mapping[str, Any]]) -> dict[cst.CSTNode, Seen]:
    seen: dict[cst.CSTNode, Seen] = {}
    visits: dict[cst.CSTNode, int] = defaultdict(int)
    lasts: dict[cst.CSTNode, str] = defaultdict(str)
    for order, note in enumerate(notes):
        with contextlib.suppress(LookupError, TypeError, ValueError, RecursionError, OverflowError):
            node = nodes[note["place"]]
            if "value" in note:
                value = _value(note["value"])
                entry = seen.setdefault(node, Seen(order=order))
                entry.values.append(value)
                entry.visits, entry.nan = entry.visits + 1, entry.nan or value.nan
                entry.last_digest = value.digest
            else:  # Each rank sums up its own visits, of which only the first few were described.
                entry = seen[node]
                visits[node] += int(note["visits"])
                lasts[node] += str(note["last"])
                entry.visits, entry.last_digest = visits[node], lasts[node]
                entry.digest, entry.nan = entry.digest + str(note["digest"]), entry.nan or bool(note["nan"])
    for entry in seen.values():  # A process that leaves at once sums nothing up, and then all would look alike.
        entry.digest = entry.digest or "".join(value.digest for value in entry.values)
    return seen


def _value(facts: Mapping[str, Any]) -> Value:
    flags = {
        name: bool(facts[name])
        for name in ("requires_grad", "leaf", "plain", "nan", "own", "tensors", "numpy")
        if name in facts
    }
    words = {
        name: str(facts[name])
        for name in ("kind", "text", "dtype", "device", "type", "digest", "shown")
        if name in facts
    }
    fields: dict[str, Any] = flags | words
    return Value(
        shape=tuple(int(size) for size in facts.get("shape", ())),
        strides=tuple(int(step) for step in facts["strides"]) if facts.get("strides") else None,
        items=tuple(_value(item) for item in facts.get("items", ())),
        length=int(facts.get("length", 0)),
        **fields,
    )


def readable_expressions(program: Parsed) -> list[cst.BaseExpression]:
    """Every expression that is evaluated for its value, and that a call may safely surround."""
    found: list[cst.BaseExpression] = []
    barred: set[cst.CSTNode] = set()
    for node in program.walk():
        parent = program.parent(node)
        if parent in barred or isinstance(node, _NEVER_INSIDE):
            barred.add(node)
        elif isinstance(node, _VALUES) and is_read(program, node) and not _needs_its_frame(program, node):
            found.append(node)
    return found


_VALUES = (
    cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.BinaryOperation, cst.UnaryOperation, cst.Comparison,
    cst.BooleanOperation, cst.IfExp, cst.ListComp,
)  # fmt: skip
_NEVER_INSIDE = (
    cst.Import, cst.ImportFrom, cst.Annotation, cst.Decorator, cst.FormattedString, cst.Global, cst.Nonlocal,
    cst.Del, cst.AsName, cst.MatchPattern,
)  # fmt: skip


def _needs_its_frame(program: Parsed, node: cst.BaseExpression) -> bool:
    return isinstance(node, cst.Name) and node.value in ("super", "locals", "globals", "True", "False", "None")


def is_read(program: Parsed, node: cst.CSTNode) -> bool:
    """Not a target, a parameter, a keyword or the name of an attribute or definition."""
    parent = program.parent(node)
    if isinstance(parent, cst.Element | cst.StarredElement):
        return is_read(program, program.parent(parent))
    if isinstance(parent, cst.AssignTarget | cst.ImportAlias | cst.AsName | cst.NameItem):
        return False
    return all(getattr(parent, role, None) is not node for role in ("target", "attr", "keyword", "name"))


def reads_of(program: Parsed, name: str, within: cst.CSTNode | None = None) -> list[cst.Name]:
    named = (node for node in program.names.get(name, ()) if within is None or within in program.ancestors(node))
    found = (node for node in named if is_read(program, node))
    return [
        node
        for node in found
        if not program.enclosing(node, cst.ImportAlias) and not isinstance(program.parent(node), cst.ImportFrom)
    ]
