"""Where a program is: in which module of its model, and on which line of its own code and of a library's."""

from __future__ import annotations

import contextlib
import re
import sys
from typing import Any, Callable, Iterable, Iterator, NamedTuple
from unittest import mock

import torch

from . import program

_OWN = re.compile(rf"/work/(?:repro_files/(?P<in_project>.+)|{re.escape(program.NAME)})$")
_OF_A_LIBRARY = re.compile(r"/(?:site|dist)-packages/(?P<file>(?!torch/|_pytest/|pluggy/).+)$")


class Line(NamedTuple):
    file: str | None
    """None for the program itself."""
    number: int


class Place(NamedTuple):
    own: Line | None = None
    library: Line | None = None
    """Only where that is further in than `own`."""
    module: str | None = None

    def described(self) -> dict[str, Any]:
        own, library = (line and line._asdict() for line in (self.own, self.library))
        return {"own": own, "library": library, "module": self.module}


def place_among(stack: Iterable[tuple[str, int]], outer: Place) -> Place:
    """From files and lines, innermost first. `outer` is where that stack begins."""
    library = None
    for file, number in stack:
        own, foreign = _OWN.search(file), _OF_A_LIBRARY.search(file)
        if own:
            return Place(Line(own["in_project"], number), library, outer.module)
        if foreign and not library:
            library = Line(foreign["file"], number)
    return outer._replace(library=library or outer.library)


class Whereabouts:
    """Follows the calls of modules, and knows each by its path in the outermost."""

    def __init__(self) -> None:
        self._paths: dict[int, tuple[Any, str]] = {}
        self._open: list[Any] = []
        self._start: tuple[Place, Any] = (Place(), None)

    def path_of(self, module: Any) -> str | None:
        """None for a whole model."""
        if id(module) not in self._paths:
            for path, part in module.named_modules():
                self._paths.setdefault(id(part), (part, path))
        return self._paths[id(module)][1] or None

    def here(self) -> Place:
        outer, first_frame = self._start
        paths = filter(None, map(self.path_of, reversed(self._open)))
        return place_among(_stack_below(first_frame), outer._replace(module=next(paths, outer.module)))

    def follow(self, run: Callable[[], Any], outer: Place, around: Callable[..., Any] | None = None) -> Any:
        """`run` goes on from `outer`. `around` gets each module with its arguments, and a function that calls it."""
        plain = torch.nn.Module.__call__

        def call(module: Any, *args: Any, **kwargs: Any) -> Any:
            self.path_of(module)
            self._open.append(module)
            try:
                if around:
                    return around(module, args, kwargs, lambda: plain(module, *args, **kwargs))
                return plain(module, *args, **kwargs)
            finally:
                self._open.pop()

        self._start = outer, sys._getframe()
        with contextlib.ExitStack() as stack:
            stack.callback(setattr, self, "_start", (Place(), None))
            stack.enter_context(mock.patch.object(torch.nn.Module, "__call__", call))
            return run()


def _stack_below(first: Any) -> Iterator[tuple[str, int]]:
    frame: Any = sys._getframe(1)
    while frame is not None and frame is not first:
        if not frame.f_globals.get("__name__", "").startswith(str(__package__)):
            yield frame.f_code.co_filename, frame.f_lineno
        frame = frame.f_back
