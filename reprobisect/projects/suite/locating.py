"""Which file of the suite holds a test."""

import posixpath
import re

from reprobisect.model.suite import NamedTest
from reprobisect.projects.suite import NoTest
from reprobisect.projects.suite.files import FOLDER, Files

_DEFINITION = re.compile(rb"(?m)^[ \t]*(?:class|def) (\w+)")
_DEVICE = re.compile(r"(?:CPU|CUDA|XPU|MPS|HPU|XLA|META|LAZY|PRIVATEUSE1|_(?:cpu|cuda|xpu|mps))$")


def file_of(test: NamedTest, files: Files) -> str:
    """Raises NoTest. A file that the report names is taken at its word, since many tests are generated."""
    for ending in test.files:
        if f"{FOLDER}/{ending}" in files.places:
            return f"{FOLDER}/{ending}"
    files.expect_many_reads()
    modules = [place for place in files.places if re.fullmatch(r"test_.*\.py|.*_test\.py", posixpath.basename(place))]
    fits = {place: fit for place in modules if (fit := _fit(test, files.read(place)))}
    named = {place: fit for place, fit in fits.items() if place.endswith(tuple(f"/{end}" for end in test.files))}
    fits = named or fits
    best = [place for place, fit in fits.items() if fit == max(fits.values())]
    if not best:
        raise NoTest(f"is in no file under {FOLDER}/")
    if len(best) > 1:
        raise NoTest(f"may be that of {' or '.join(best[:3])}, and no line `Test file path: FILE` says which")
    return best[0]


def _fit(test: NamedTest, source: bytes) -> tuple[bool, int] | None:
    """Whether it has the class, and how much of the test's name one of its functions has. None if it has neither."""
    defined = {name.decode() for name in _DEFINITION.findall(source)}
    has_class = not defined.isdisjoint({test.owner, _DEVICE.sub("", test.owner)})
    shared = max((len(name) for name in defined if is_template_of(name, test.name)), default=0)
    return (has_class, shared) if has_class or shared == len(test.name) else None


def is_template_of(function: str, test: str) -> bool:
    """The suite adds the device, the dtype and the parameters to a function's name."""
    return function.startswith("test") and f"{test}_".startswith(f"{function}_")
