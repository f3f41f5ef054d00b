"""NaN or infinity in a result."""

import re

import libcst as cst

from reprobisect.model import Basis, Mark, Sign
from reprobisect.model.copying import replace
from reprobisect.rewrite import checks
from reprobisect.rewrite.observe import Value
from reprobisect.rewrite.parsed import last_name, string
from reprobisect.symptoms.asserting import Assertion, asserting
from reprobisect.symptoms.backing import A_WRONG_VALUE, ALWAYS, Words, if_words
from reprobisect.symptoms.echo import echo_of
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Rule, Sighting, Symptom
from reprobisect.symptoms.watching import layers

_TESTS = ("isnan", "isinf", "isfinite")


def look(record: Record) -> Evidence:
    claim, code = record.claim, re.sub(r"#.*", "", record.program.source)
    words = (node.value if isinstance(node, cst.Name) else string(node) for node in record.parsed.walk())
    is_put_in = any(word and word.lower() == "nan" for word in words)
    if (is_put_in and not record.told) or not record.outcome().clean:
        return
    shown = "\n".join(entry.text for entry in record.program.shown if entry.mark is not Mark.RIGHT)
    backing = ALWAYS if re.search(r"\bnan\b", shown) else if_words(Words.MENTION_IT, Sign.NAN)
    speaks_of_inf = re.search(r"(?i)\b(?:inf|infs|infinity|infinite|non-?finite)\b", f"{claim.text}\n{shown}")
    has_nan = any("nan" in seen.first.shown for seen in record.results().values())
    counts_inf = bool(speaks_of_inf or record.told) and not has_nan and not re.search(r"\binf\b", code)
    # Where the shown output has changed, a NaN that is left may be one that the reporter has no quarrel with.
    has_changed = (gone := echo_of(record).gone) is not None and bool(re.search("nan|inf", gone.shown + gone.ours))
    is_clear = bool(record.results())
    for node in reversed(record.results()):
        whole = next(
            (layer for layer in reversed(layers(node)) if layer in record.seen() and record.seen()[layer].nan), None
        )
        tested = _tested(record, node)
        if (target := tested or (whole if record.results()[node].nan else None)) is None:
            continue
        value = record.seen()[target].first if target in record.seen() else None
        if not has_changed:
            repro = asserting(record, target, _assertion(record, value, counts_inf))
            check = f"the result has no NaN{' or infinity' if counts_inf else ''}"
            yield replace(Sighting.added(record, Basis.STATED_VALUE, repro, check), backing=backing)
        is_clear = is_clear and (tested is not None or "nan" not in record.results()[node].first.shown)
    is_numeric = any(seen.first.holds_tensors or seen.first.kind == "number" for seen in record.results().values())
    if is_clear and is_numeric and not any(s.nan for s in record.results().values()):
        what = "ran to the end, and none of its results has NaN or infinity"
        yield Absence(
            Basis.STATED_VALUE, what, backing=if_words(Words.PUT_IT_FIRST | Words.HAVE_IT_AS_SUBJECT, Sign.NAN)
        )


def _tested(record: Record, node: cst.BaseExpression) -> cst.BaseExpression | None:
    """The `x` in `torch.isnan(x).any()`."""
    for call in record.parsed.find(cst.Call, node):
        if last_name(call.func) in _TESTS:
            return (
                call.args[0].value if call.args else call.func.value if isinstance(call.func, cst.Attribute) else None
            )
    return None


def _assertion(record: Record, value: Value | None, counts_inf: bool) -> Assertion:
    test = "isfinite" if counts_inf else "isnan"

    def assertion(got: str) -> str:
        if value and value.kind == "number":
            found = f'abs({got}) < float("inf")' if counts_inf else f"{got} == {got}"
            return f'assert {found}, "NaN{" or infinity" if counts_inf else ""} in the result"'
        has_method = (value is None or value.kind == "tensor") and checks.has_assert_close(record.environment.torch)
        found = f"{got}.{test}()" if has_method else f"torch.{test}(torch.as_tensor({got}))"
        if value and value.tensors:
            found = f"torch.cat([torch.{test}(part).flatten() for part in {got} if torch.is_tensor(part)])"
        return (
            f'assert {found}.all(), "NaN or infinity"'
            if counts_inf
            else f'assert not {found}.any(), "NaN in the result"'
        )

    return assertion


SYMPTOM = Symptom(Sign.NAN, (Rule(Basis.STATED_VALUE, look, A_WRONG_VALUE.also(Words.DO_NOT_WANT_IT)),), told=look)
