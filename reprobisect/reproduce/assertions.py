"""Giving an assertion to a program that only prints.

Each rule proposes programs. A proposal counts only if it then fails, so a rule may guess; what it must not do is
write an assertion that the reporter would not stand behind.
"""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import libcst as cst

from reprobisect.model import Claim, Expectation, Mode, Outcome, Program
from reprobisect.reproduce import rounding
from reprobisect.reproduce.printed import hold, layers, printed_expressions
from reprobisect.rewrite import Parsed, checks, harness, modes, names, observe
from reprobisect.rewrite.observe import Seen, Value
from reprobisect.rewrite.parsed import called, last_name, tight

Run = Callable[[str, str | None], Outcome]
"""Runs a source under a probe, or under none."""

_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
_MAKES_INPUT = re.compile(r"torch\.(?:tensor|rand\w*|ones|zeros|arange|full|linspace|eye|empty)\(")


@dataclass
class Assertions:
    program: Program
    claim: Claim
    torch: str | None
    run: Run
    rounding_only: list[str] = field(default_factory=list)
    """The differences that proved to be rounding."""

    def proposals(self) -> Iterator[Program]:
        yield from self._printed_comparisons()
        yield from self.against_eager()
        if self.rounding_only:
            return  # The remaining rules would only take the same rounding for a fault.
        if self.claim.should_raise:
            yield from self._missing_error()
        yield from self._unexpected_nan()
        yield from self._stated_values()
        yield from self._two_that_should_agree()

    @cached_property
    def _parsed(self) -> Parsed:
        return Parsed(self.program.source)

    @cached_property
    def _printed(self) -> list[cst.BaseExpression]:
        return printed_expressions(self._parsed)

    @cached_property
    def _marked(self) -> list[cst.BaseExpression]:
        operands = [
            side
            for node in self._printed
            if (pair := checks.comparison_in(self._parsed, node))
            for side in (pair.got, pair.want)
        ]
        return list(dict.fromkeys([*(layer for node in self._printed for layer in layers(node)), *operands]))

    @cached_property
    def _seen(self) -> dict[cst.CSTNode, Seen]:
        return self._observe(observe.marked(self._parsed, self._marked))

    def _observe(self, marked: str) -> dict[cst.CSTNode, Seen]:
        return observe.read_seen(self._marked, self.run(marked, observe.PROBE).notes) if self._marked else {}

    def _shown(self) -> Iterator[tuple[cst.BaseExpression, Seen]]:
        return ((node, self._seen[node]) for node in self._printed if node in self._seen)

    def _asserting(self, node: cst.BaseExpression, assertion: Callable[[str], str], repair: str) -> Program:
        held = hold(self._parsed, node, "got", used_at_once=True)
        edits = [*held.edits, self._parsed.after(self._parsed.statement(node), assertion(tight(held.text)))]
        return self.program.mended(names.with_import(self._parsed.edited(edits), "torch"), repair)

    def _asserting_close(
        self, got: cst.BaseExpression, want: cst.BaseExpression, why: str, in_eager: bool
    ) -> Iterator[Program]:
        parsed = self._parsed
        last = max((parsed.statement(got), parsed.statement(want)), key=parsed.span)
        first, second = (
            hold(
                parsed,
                node,
                wish,
                used_at_once=parsed.statement(node) is last,
                is_tensor=self._seen[node].first.kind == "tensor",
            )
            for node, wish in ((got, "got"), (want, "want"))
        )

        def ending_with(line: str) -> str:
            edits = [*sorted((first, second), key=lambda held: held.edits[-1:])]
            return names.with_import(
                parsed.edited([*(e for held in edits for e in held.edits), parsed.after(last, line)]), "torch"
            )

        notes = self.run(ending_with(f"_probe_({first.text}, {second.text})"), rounding.PROBE).notes
        closeness = rounding.judge_closeness(notes, want_is_reference=in_eager)
        options = closeness.options if closeness else ""
        if closeness and not closeness.is_real and closeness.difference:
            if not self.claim.exact:
                self.rounding_only.append(f"`{parsed.text(got)}` and `{parsed.text(want)}`: {closeness}")
                return
            options = ", rtol=0, atol=0"
        values = [self._seen[node].first for node in (got, want)]
        is_numeric = all(
            value.holds_tensors or value.numpy or "." in (value.text or "").replace("torch.", "") for value in values
        )
        if is_numeric and all(value.kind != "text" for value in values):
            line = checks.assert_close(first.text, second.text, options, self.torch)
        else:
            line = f"assert {tight(first.text)} == {tight(second.text)}, {tight(first.text)}"
        yield self.program.mended(ending_with(line), f"asserted that {why}")

    def _printed_comparisons(self) -> Iterator[Program]:
        for node, seen in self._shown():
            pair = checks.comparison_in(self._parsed, node)
            if pair is None or pair.got not in self._seen or pair.want not in self._seen:
                continue
            agreed = seen.visits == len(seen.values) and all(
                value.text in ("True", "0", "0.0") for value in seen.values
            )
            is_plain_test = isinstance(node, cst.Comparison) and not self._seen[pair.want].first.holds_tensors
            wants_false = any(expected.value == "False" for expected in self.claim.expected)
            if not agreed and not is_plain_test and not wants_false:
                yield from self._asserting_close(
                    pair.got, pair.want, "the two values that it compares are close", False
                )

    def against_eager(self) -> Iterator[Program]:
        sites = modes.find_sites(self._parsed)
        if not sites or self.rounding_only:
            return
        mode = modes.reported_mode(self._parsed)
        in_eager = self._observe(modes.in_eager(Parsed(observe.marked(self._parsed, self._marked))))
        paired = False
        for node, seen in self._shown():
            if node in in_eager and in_eager[node].digest != seen.digest and (pair := self._twin(node, in_eager)):
                paired = True
                yield from self._asserting_close(*pair, f"{mode} gives what eager gives", True)
        if not paired and mode in (Mode.COMPILE, Mode.SCRIPT, Mode.EXPORT) and not self.rounding_only:
            source = harness.with_harness(modes.redirect(self._parsed, sites), mode, compare=True, as_reported=True)
            yield self.program.mended(source, f"compared each call under {mode} with the same call in eager")

    def _twin(
        self, shown: cst.BaseExpression, in_eager: dict[cst.CSTNode, Seen]
    ) -> tuple[cst.BaseExpression, cst.BaseExpression] | None:
        """Another printed value that is what this one would be in eager. Whole tensors come before parts of them."""
        scope = self._parsed.enclosing(shown, cst.FunctionDef)
        for got in reversed(layers(shown)):
            if got not in in_eager or got not in self._seen or in_eager[got].digest == self._seen[got].digest:
                continue
            for want, seen in self._seen.items():
                is_steady = want in in_eager and in_eager[want].digest == seen.digest == in_eager[got].digest
                if (
                    is_steady
                    and isinstance(want, cst.BaseExpression)
                    and self._parsed.enclosing(want, cst.FunctionDef) is scope
                ):
                    return got, want
        return None

    def _unexpected_nan(self) -> Iterator[Program]:
        source = self.program.source
        is_wanted = re.search(r"(?i)(?:should|expect\w*)(?: \w+){0,3} `?nan", self.claim.text.replace("should not", ""))
        if not self.claim.nan or is_wanted or re.search(r"(?i)['\"]nan['\"]|\.nan\b", source):
            return
        counts_inf = not re.search(r"\binf\b", source) and bool(
            re.search(r"(?i)\binf", self.claim.text.replace("information", ""))
        )
        for node, seen in reversed(list(self._shown())):
            tests = [call for call in self._parsed.find(cst.Call, node) if last_name(call.func) in ("isnan", "isinf")]
            tested = next((arg.value for call in tests for arg in call.args[:1]), None) or next(
                (call.func.value for call in tests if isinstance(call.func, cst.Attribute)), None
            )
            tensor = next(
                (layer for layer in reversed(layers(node)) if layer in self._seen and self._seen[layer].nan), None
            )
            if tested is not None or (tensor is not None and seen.nan):
                target = tested or tensor or node
                is_tensor = target is tested or self._seen[target].first.kind == "tensor"
                yield self._asserting(
                    target, self._nan_test(counts_inf, is_tensor), "asserted that the result has no NaN"
                )

    def _nan_test(self, counts_inf: bool, is_tensor: bool) -> Callable[[str], str]:
        test = "isfinite" if counts_inf else "isnan"

        def assertion(value: str) -> str:
            has_method = is_tensor and checks.has_assert_close(self.torch)
            found = f"{value}.{test}()" if has_method else f"torch.{test}(torch.as_tensor({value}))"
            return (
                f'assert {found}.all(), "NaN or infinity"'
                if counts_inf
                else f'assert not {found}.any(), "NaN in the result"'
            )

        return assertion

    def _stated_values(self) -> Iterator[Program]:
        for expected in self.claim.expected:
            fitting = [
                (node, seen.first) for node, seen in self._shown() if seen.visits == 1 and _fits(seen.first, expected)
            ]
            if expected.statement:
                fitting = [
                    (n, v) for n, v in fitting if expected.statement in self._parsed.text(self._parsed.statement(n))
                ]
            if len(fitting) > 1:
                fitting = [
                    (node, value) for node, value in fitting if not _equals(value, expected) and self._recurs(value)
                ]
            # With two values that could be meant, either assertion might be false on every build.
            if len(fitting) == 1 and not _MAKES_INPUT.match(self._definition(fitting[0][0])):
                node, value = fitting[0]
                yield self._asserting(
                    node,
                    _equality(value, expected.value),
                    f"asserted the value that the report expects, {expected.value[:60]}",
                )

    def _recurs(self, value: Value) -> bool:
        """Whether the report shows the value that we got."""
        if value.text in ("True", "False") or value.kind == "constant":
            return str(value.text) in self.claim.text
        numbers = [float(number) for number in _NUMBER.findall(value.text or "")[:3]]
        shown = [float(number) for number in _NUMBER.findall(self.claim.text[:200_000])]
        return all(any(abs(number - other) <= 1e-4 + 1e-3 * abs(number) for other in shown) for number in numbers)

    def _definition(self, node: cst.BaseExpression) -> str:
        """What a printed name was last set to, if nothing works on it in place."""
        text = self._parsed.text(node)
        uses = [
            name
            for name in self._parsed.find(cst.Name)
            if name.value == text and self._parsed.span(name) < self._parsed.span(node)
        ]
        if len(uses) != 1:
            return ""
        assignment = self._parsed.enclosing(uses[0], cst.Assign)
        value = assignment.value if assignment else None
        return self._parsed.text(value) if isinstance(value, cst.Call) and self._parsed.dotted(value.func) else ""

    def _two_that_should_agree(self) -> Iterator[Program]:
        results = [
            (node, seen.first)
            for node, seen in self._shown()
            if seen.visits == 1 and seen.first.kind in ("tensor", "number")
            and not checks.comparison_in(self._parsed, node)
            and not _MAKES_INPUT.match(self._definition(node))
        ]  # fmt: skip
        if not self.claim.two_should_agree or self.claim.expected or len(results) != 2:
            return
        (want, wanted), (got, value) = results
        feeds = _sources(self._parsed, got), _sources(self._parsed, want)
        is_derived = self._parsed.text(want) in feeds[0] or self._parsed.text(got) in feeds[1]
        # Values that the report shows must be the ones that we got: else this is not what it is about.
        is_as_shown = (
            "tensor(" not in self.claim.text
            or "rand" in self.program.source
            or (self._recurs(value) and self._recurs(wanted))
        )
        if wanted.shape == value.shape and wanted.digest != value.digest and not is_derived and is_as_shown:
            yield from self._asserting_close(got, want, "the two results that it prints agree", False)

    def _missing_error(self) -> Iterator[Program]:
        parsed = self._parsed
        failing = 'raise AssertionError("no error was raised")'
        repair = "asserted that it raises an error"
        for attempt in reversed(
            [node for node in parsed.find(cst.Try) if node.handlers and not node.orelse and not node.finalbody][-2:]
        ):
            yield self.program.mended(parsed.edited([parsed.after(attempt, f"else:\n    {failing}")]), repair)
        body = list(parsed.module.body)
        working = [node for node in body if _does_work(parsed, node)]
        if working and not parsed.find(cst.Try):
            tail = body[body.index(working[-1]) :]
            inner = "".join(f"    {line}" for line in parsed.block_text(tail).splitlines(keepends=True))
            wrapped = f"try:\n{inner}except Exception:\n    pass\nelse:\n    {failing}"
            yield self.program.mended(
                parsed.edited([parsed.rewrite(tail[0], wrapped), *(parsed.rewrite(node, "") for node in tail[1:])]),
                repair,
            )


def _does_work(parsed: Parsed, statement: cst.CSTNode) -> bool:
    if isinstance(statement, cst.FunctionDef | cst.ClassDef):
        return False
    shows = (call := called(statement)) is not None and last_name(call.func) == "print"
    idle = ("print", "tolist", "item", "size", "format") if shows else ()
    return any(last_name(call.func) not in idle for call in parsed.find(cst.Call, statement))


def _sources(parsed: Parsed, node: cst.CSTNode) -> set[str]:
    """The variables that an expression is computed from, without itself."""
    found, pending = set(), names.read_in(parsed.text(node))
    own = parsed.text(node)
    for assignment in reversed(parsed.find(cst.Assign)):
        if names.bound_in(parsed.text(assignment)) & pending:
            pending |= names.read_in(parsed.text(assignment.value))
    found |= pending - {own}
    return found


def _shape(literal: object) -> tuple[int, ...]:
    return (len(literal), *_shape(literal[0])) if isinstance(literal, list | tuple) and literal else ()


def _fits(value: Value, expected: Expectation) -> bool:
    """Whether the expectation could be about this value."""
    wanted = expected.value
    if wanted.startswith("torch."):
        return value.kind == "constant" and str(value.text).startswith("torch.")
    if value.text is None or value.kind in ("text", "constant"):
        return False
    if (wanted in ("True", "False")) != (value.text in ("True", "False")):
        return False
    shape = () if wanted.lstrip("-") in ("inf", "nan") else _shape(ast.literal_eval(wanted))
    if value.kind in ("list", "tuple"):
        return bool(shape)
    return value.shape == shape or (not shape and all(size == 1 for size in value.shape))


def _equals(value: Value, expected: Expectation) -> bool:
    ours, theirs = ([float(n) for n in _NUMBER.findall(text)] for text in (value.text or "", expected.value))
    if not theirs or expected.value.startswith("torch."):
        return value.text == expected.value
    return len(ours) == len(theirs) and all(
        abs(a - b) <= 1e-4 + 1e-3 * abs(b) for a, b in zip(ours, theirs, strict=True)
    )


def _equality(value: Value, wanted: str) -> Callable[[str], str]:
    is_float = "float" in value.dtype or "complex" in value.dtype or bool(re.search(r"\d\.|nan|inf", value.text or ""))
    if wanted in ("True", "False"):
        return lambda got: f'assert {"" if wanted == "True" else "not "}{got}, "the report expects {wanted}"'
    if is_float and not wanted.startswith("torch."):
        # A report shows a few digits, so that is all that can be held against it.
        digits = max((len(part) for part in re.findall(r"\.(\d*)", wanted)), default=0)
        literal = f'float("{wanted}")' if wanted.lstrip("-") in ("inf", "nan") else wanted
        options = (
            f"rtol=1e-3, atol=1e-{min(digits, 4) if digits > 1 else 4}{', equal_nan=True' if wanted == 'nan' else ''}"
        )
        return lambda got: (
            f"assert torch.allclose(torch.as_tensor({got}).double(), torch.tensor({literal}).double(), "
            f"{options}), {got}"
        )
    convert = ".tolist()" if value.kind == "tensor" and wanted[0] in "[(" else ""
    if value.kind in ("tuple", "list") or convert:
        return lambda got: f"assert list({got}{convert}) == {list(ast.literal_eval(wanted))}, {got}"
    return lambda got: f"assert {got} == {wanted}, {got}"
