"""From the stacks that a run has written, which are untrusted, to the frames that mean something."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from reprobisect.model import Environment, NativeFrame
from reprobisect.model.text import one_line
from reprobisect.runner.native.names import demangled, function_of
from reprobisect.runner.native.symbols import Symbol, symbols_of

_LINE = re.compile(r"(?m)^([0-9a-f]{1,16}) (.*)$")
_INTERPRETER = re.compile(r"^$|/libpython[^/]*$|/lib-dynload/")
_RUNTIME = re.compile(r"/(?:lib(?:c|m|pthread|dl|ffi|gcc_s|stdc\+\+|[gi]?omp5?)[-.]|ld-|reprobisect-native)[^/]*$")
_ASKS_FOR_A_GUARD = re.compile(r"PythonSymNodeImpl::|PyInterpreterVTable::(?:sizes|strides|numel|is_\w+)\(")
_MOST_READ = 200
_MOST_FRAMES = 16

Frames = tuple[NativeFrame, ...]


class Libraries(Struct, frozen=True):
    """Those that a run could load, and only those."""

    environment: Environment | None = None
    given: tuple[Path, ...] = ()
    temporary: Path | None = None
    """The folder that the run saw as /tmp, where it may have compiled something."""

    def frames(self, stack: str) -> Frames:
        return self._all_frames(stack)[:_MOST_FRAMES]

    def _all_frames(self, stack: str) -> Frames:
        found = (self._frame(symbol) for symbol in self._symbols(stack))
        functions = itertools.groupby(filter(None, found), key=lambda frame: frame.function)
        # A function's lambdas are frames of their own, and only some of them may have a file.
        return tuple(max(same, key=lambda frame: frame.file is not None) for _, same in functions)

    def frames_of_a_guard(self, stack: str) -> Frames:
        """Only if that is C++ asking Python about a symbolic size. Any other caller has no part in what Python does."""
        asks = any(_ASKS_FOR_A_GUARD.search(demangled(symbol.name)) for symbol in self._symbols(stack))
        return self.frames(stack) if asks else ()

    def shared_frames(self, stacks: Sequence[str]) -> Frames:
        """The calls that were under way in every sample."""
        levels = zip(*(reversed(self._all_frames(stack)) for stack in stacks), strict=False)
        shared = itertools.takewhile(lambda level: len({frame.function for frame in level}) == 1, levels)
        return tuple(level[0] for level in shared)[::-1][:_MOST_FRAMES]

    def path(self, seen: str) -> Path | None:
        """Where the host finds a file that the run knew by that name."""
        if self.environment is None or "\0" in seen:
            return None
        path, overlay, covered = Path(seen), self.environment.overlay, self.environment.overlay_covers
        places = [path]
        if overlay and covered and path.is_relative_to(covered):
            places.insert(0, overlay / path.relative_to(covered))
        if self.temporary and path.is_relative_to("/tmp"):
            places.append(self.temporary / path.relative_to("/tmp"))
        roots = [root.resolve() for root in (*self.environment.folders, *self.given, overlay, self.temporary) if root]
        try:
            files = (place.resolve() for place in places if place.is_file())
            return next((file for file in files if any(map(file.is_relative_to, roots))), None)
        except OSError:
            return None

    def _symbols(self, stack: str) -> Iterator[Symbol]:
        has_begun = False
        for offset, library in _LINE.findall(stack)[:_MOST_READ]:
            if _INTERPRETER.search(library):
                if has_begun:
                    return
            elif not _RUNTIME.search(library):
                path = self.path(library)
                symbols = symbols_of(path) if path else None
                if symbols and (symbol := symbols.function_at(int(offset, 16))):
                    has_begun = has_begun or function_of(symbol.name) is not None
                    yield symbol

    def _frame(self, symbol: Symbol) -> NativeFrame | None:
        function = function_of(symbol.name)
        if function is None:
            return None
        return NativeFrame(one_line(function, 200), one_line(symbol.origin.file, 100) if symbol.origin else None)


def stacks_in(text: str) -> list[str]:
    """Each ends with an empty line."""
    return text.split("\n\n")[:-1]
