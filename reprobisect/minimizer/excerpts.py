"""Leaving a library behind: the part of its model that fails, as source that needs torch alone."""

import contextlib
import posixpath
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from reprobisect.minimizer.pieces import SETTING, plain_options
from reprobisect.model import Failure, Kind, Mode, codec
from reprobisect.rewrite import Parsed, modes, names, parses
from reprobisect.rewrite.modes import Site

PROBE = "excerpt"
_MOST_TRIES = 30
_PLACE = re.compile(r'File "([^"\n]+)", line (\d{1,9})')


class Excerpt(Struct, frozen=True):
    """One call of a module or function. Its values are source."""

    definitions: str
    subject: str
    is_module: bool
    is_called: bool
    arguments: tuple[str, ...]
    keywords: tuple[str, ...]
    """The names of the last arguments."""
    dynamic_shapes: tuple[str, ...]
    grad: bool
    file: str
    lines: tuple[int, int]


def libraries_of(source: str) -> set[str]:
    """What a program imports that a plain install of torch lacks."""
    return {name.partition(".")[0] for name in names.modules(source)} - {"torch", "numpy", *sys.stdlib_module_names}


def quoted_places(failure: Failure) -> list[tuple[str, int]]:
    """A compiler reads code without running it, so the files and lines at fault only stand in its message."""
    said = "\n".join([*(message for _, message in failure.wrappers), failure.message or ""])
    return [(file, int(line)) for file, line in _PLACE.findall(said)]


def programs(program: Parsed, notes: Iterable[Mapping[str, Any]], failure: Failure) -> Iterator[str]:
    """The shortest first. If the failure's traceback names some, any other could only fail for a reason of its own."""
    excerpts = []
    for note in notes:
        with contextlib.suppress(ValueError):
            excerpts.append(codec.decode(Excerpt, dict(note)))
    places = [(frame.file, frame.line) for frame in failure.frames] + quoted_places(failure)

    def is_named(excerpt: Excerpt) -> bool:
        lines = (line for file, line in places if posixpath.basename(file) == posixpath.basename(excerpt.file))
        return any(line in range(*excerpt.lines) for line in lines)

    suspects = sorted(list(filter(is_named, excerpts)) or excerpts, key=lambda excerpt: len(excerpt.definitions))
    site, is_mismatch = modes.find_sites(program)[-1], failure.kind is Kind.MISMATCH
    written = dict.fromkeys(_write(program, site, excerpt, is_mismatch) for excerpt in suspects)
    yield from [source for source in written if not libraries_of(source)][:_MOST_TRIES]


def _write(program: Parsed, site: Site, excerpt: Excerpt, is_mismatch: bool) -> str:
    text = excerpt.definitions
    model = names.unused_name(text, "model") if parses(text) else "model"
    inputs = [f"input{number}" for number in range(1, len(excerpt.arguments) + 1)]
    given = inputs[: len(inputs) - len(excerpt.keywords)]
    named = dict(zip(excerpt.keywords, inputs[len(given) :], strict=False))
    call = f"({', '.join([*given, *(f'{key}={name}' for key, name in named.items())])})"
    examples = f"({''.join(f'{name}, ' for name in given)})"
    lines = [f"{model} = {excerpt.subject}", *map("{} = {}".format, inputs, excerpt.arguments)]
    options = plain_options(program, site)
    if site.form == "exports":
        if not excerpt.is_module:
            wrapper = f"class Model(torch.nn.Module):\n    def forward(self, {', '.join(inputs)}):"
            lines[0] = f"{wrapper}\n        return {excerpt.subject}{call}\n{model} = Model()"
            named, call, examples = {}, f"({', '.join(inputs)})", f"({''.join(f'{name}, ' for name in inputs)})"
        if named:
            examples += f", {{{', '.join(f'{key!r}: {name}' for key, name in named.items())}}}"
        if excerpt.dynamic_shapes:
            options += f", dynamic_shapes=({', '.join(excerpt.dynamic_shapes)},)"
        run = f"{program.dotted(site.name)}({model}, {examples}{options})"
        if is_mismatch:
            run += f".module(){call}"
    elif site.form == "traces":
        run = f"torch.jit.trace({model}, ({''.join(f'{name}, ' for name in inputs)})){call}"
    else:
        entry = program.dotted(site.name) if site.mode == Mode.SCRIPT else "torch.compile"
        run = f"{entry}({model}{options})"
        if excerpt.is_called:
            run += call
    run = f"torch.testing.assert_close({run}, {model}{call})" if is_mismatch else run
    lines.append(run if excerpt.grad else f"with torch.no_grad():\n    {run}")
    return "\n".join([text, *SETTING.findall(program.source), "torch.manual_seed(0)", *lines, ""])
