"""The code that a value or a statement depends on, by the names that it reads."""

import libcst as cst

from reprobisect.rewrite import names
from reprobisect.rewrite.parsed import Parsed, Statement, called, small

_HEADERS = (cst.For, cst.With, cst.FunctionDef, cst.ClassDef)


def leading_to(program: Parsed, node: cst.CSTNode) -> list[cst.CSTNode]:
    """With itself. It errs towards too much, since scopes and order are not looked at."""
    found, wanted = [node], _read(program, node)
    others = [(statement, _changed(program, statement)) for statement in program.statements]
    while more := [statement for statement, changed in others if changed & wanted and statement not in found]:
        found += more
        wanted = wanted.union(*(_read(program, statement) for statement in more))
    function = program.enclosing(node, cst.FunctionDef)
    takes_its_values = function is not None and not wanted.isdisjoint(p.name.value for p in function.params.params)
    return [program.module] if takes_its_values else found


def _read(program: Parsed, node: cst.CSTNode) -> set[str]:
    return {name.value for name in program.find(cst.Name, node)}


def _changed(program: Parsed, statement: Statement) -> set[str]:
    """A call that stands alone, such as `loss.backward()`, may change all that it reaches."""
    if isinstance(statement, _HEADERS):
        return names.bound_in(program.block_text([statement]))
    inner, call = small(statement), called(statement)
    if isinstance(inner, cst.Assign | cst.AugAssign | cst.AnnAssign):
        targets = [target.target for target in inner.targets] if isinstance(inner, cst.Assign) else [inner.target]
        return {name for target in targets for name in _read(program, target)} - program.imported.keys()
    if call is None or program.dotted(call.func) == "print":
        return set()
    return ({"grad"} if "backward" in _read(program, call) else set()) | _read(program, call) - program.imported.keys()
