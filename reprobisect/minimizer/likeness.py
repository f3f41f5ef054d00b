"""What a smaller program must share with the original, beyond the signature of its failure."""

import ast
from collections.abc import Mapping, Sequence

from msgspec import Struct

from reprobisect.rewrite import parses

_ONLY_PREPARES = frozenset("print compile export script trace tensor ones zeros randn rand empty arange full".split())


class FailingCalls(Struct, frozen=True):
    """The calls of the statement that fails, each with the number of its arguments."""

    arguments: Mapping[str, int]

    @classmethod
    def at(cls, source: str, stack: Sequence[int]) -> "FailingCalls":
        tree = parses(source) if stack else None
        statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt)) if tree else ()
        calls = (
            call
            for node in statements
            if not hasattr(node, "body") and node.lineno <= stack[-1] <= (node.end_lineno or 0)
            for call in ast.walk(node)
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)
        )
        counts = sorted(
            (ast.unparse(call.func).rpartition(".")[2], len(call.args) + len(call.keywords)) for call in calls
        )
        return cls({name: number for name, number in counts if name not in _ONLY_PREPARES})

    def are_kept_by(self, other: "FailingCalls") -> bool:
        return all(other.arguments.get(name, number) >= number for name, number in self.arguments.items())
