"""The few lines that a person would add in place of the harness. Only a run can tell whether one of them serves."""

import textwrap
from collections.abc import Iterator

from reprobisect.model import Failure, Kind, Measure, Mode
from reprobisect.rewrite import modes, names
from reprobisect.rewrite.meter import Meter
from reprobisect.rewrite.parsed import Parsed
from reprobisect.rewrite.repro import InMode, OutputCheck, Repro, indented

_COMPARES_CALLS = """\
def {name}(subject{default}, *given, **options):
{as_decorator}    converted = {entry}(subject, *given, **options)
    def call(*args, **kwargs):
        eager, eager_args, eager_kwargs = copy.deepcopy((subject, args, kwargs))
{check}
        return got
    return call
"""
_AS_DECORATOR = "    if subject is None:\n        return lambda later: {name}(later, **options)\n"
_COMPARES_AN_EXPORT = """\
def {name}(subject, args, kwargs=None, **options):
    exported = {entry}(subject, args, kwargs, **options)
    eager, eager_args, eager_kwargs = copy.deepcopy((subject, args, kwargs or {{}}))
    converted, kwargs = exported.module(), kwargs or {{}}
{check}
    return exported
"""
_BOTH = "want, got = eager(*eager_args, **eager_kwargs), converted(*args, **kwargs)\n"
_OF_VALUES = (
    _BOTH + "torch.testing.assert_close(got, want{options})",
    _BOTH + "torch.testing.assert_close(args, eager_args{options})",
    _BOTH + "ours, eagers = ([x for x in xs if getattr(x, 'requires_grad', False)] for xs in (args, eager_args))\n"
    "gradients = torch.autograd.grad(got.sum(), ours, retain_graph=True), torch.autograd.grad(want.sum(), eagers)\n"
    "torch.testing.assert_close(*gradients{options})",
)
_OF_STRIDES = _BOTH + "assert got.stride() == want.stride(), (got.stride(), want.stride())"
_OF_RAISING = """\
try:
    eager(*eager_args, **eager_kwargs)
except Exception as error:
    with unittest.TestCase().assertRaises(Exception, msg=f"eager raises {{error!r}}"):
        converted(*args, **kwargs)
    raise SystemExit
got = converted(*args, **kwargs)"""
_TIMES = """\
import os, time
os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
_clock, _cases, _rounds = time.perf_counter, list, []
def _timing(name, value, per=1):
    seconds = min(value) if isinstance(value, list) else getattr(value, "median", value)
    _rounds[-1].setdefault(name, []).append(seconds / per)
    return value
for _ in range({rounds}):
    _rounds.append({{}})
"""
_ROUNDS = 3


def short_forms(repro: Repro, failure: Failure) -> Iterator[str]:
    """The likeliest first. None for a program with no harness, or with one that a few lines cannot stand for."""
    if repro.in_mode and not repro.output:
        yield from _in_mode(Parsed(repro.source), repro.in_mode, failure)
    elif repro.output and repro.output == OutputCheck(repro.output.patterns) and not repro.in_mode:
        yield _checking_output(repro.source, repro.output.patterns)
    elif repro.meter and repro.meter.measure is Measure.TIME and repro.meter.against:
        yield _comparing_times(repro.source, repro.meter)


def _in_mode(program: Parsed, how: InMode, failure: Failure) -> Iterator[str]:
    program = Parsed(modes.with_entry(program, how.mode))
    sites = modes.find_sites(program)
    entries = {program.dotted(site.name) for site in sites}
    if (
        how.against_cpu
        or len(entries) != 1
        or sites[0].mode != how.mode
        or sites[0].form not in ("wraps", "traces", "exports")
    ):
        return
    if failure.kind is not Kind.MISMATCH:
        yield program.source
        return
    name = names.unused_name(program.source, f"{how.mode}_like_eager")
    source = program.edited(program.replace(site.name, name) for site in sites)
    takes_options_first = any(site.call and not any(not arg.keyword for arg in site.call.args) for site in sites)
    for check in _checks(how, failure):
        if how.mode == Mode.EXPORT:
            helper = _COMPARES_AN_EXPORT.format(name=name, entry=min(entries), check=textwrap.indent(check, " " * 4))
        else:
            helper = _COMPARES_CALLS.format(
                name=name,
                entry=min(entries),
                default="=None" if takes_options_first else "",
                as_decorator=_AS_DECORATOR.format(name=name) if takes_options_first else "",
                check=textwrap.indent(check, " " * 8),
            )
        modules = "copy, unittest" if failure.wrappers else "copy"
        yield names.after_imports(names.with_import(source, "torch"), f"import {modules}\n\n{helper}")


def _checks(how: InMode, failure: Failure) -> Iterator[str]:
    if failure.wrappers:  # Only eager raises.
        yield _OF_RAISING.format()
        return
    # The widest tolerance that shows the bug is the least likely to fail on rounding once it is fixed.
    for tolerance in (", rtol=0.05, atol=0.05", ""):
        yield from (check.format(options=f"{tolerance}, equal_nan=True") for check in _OF_VALUES)
        if how.strides and tolerance:
            yield _OF_STRIDES


def _checking_output(source: str, patterns: tuple[str, ...]) -> str:
    opening = "with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):\n"
    found = " and ".join(f"re.search({pattern!r}, output.getvalue(), re.M)" for pattern in patterns)
    check = f'print(output.getvalue(), end="")\nassert not ({found}), "the output shows the bug"\n'
    return _around(source, f"import contextlib, io, re\n{opening}", check)


def _comparing_times(source: str, meter: Meter) -> str:
    def best(gauge: str) -> str:
        name, _, number = gauge.partition(" #")
        return f"min(times[{name!r}][{int(number or 1) - 1}] for times in _rounds)"

    assert meter.gauge and meter.against and meter.bound
    check = f"_ratio = {best(meter.gauge)} / {best(meter.against)}\n"
    check += f'assert _ratio < {meter.bound:.3g}, f"it takes {{_ratio:.1f}} times as long"\n'
    return _around(source, _TIMES.format(rounds=1 if meter.is_cold else _ROUNDS), check)


def _around(source: str, opening: str, closing: str) -> str:
    """The program becomes the body of the opening's last statement."""
    lines, start = source.rstrip("\n").split("\n"), names.end_of_futures(source)
    return "\n".join([*lines[:start], opening.rstrip("\n"), *indented(source, lines)[start:], closing])
