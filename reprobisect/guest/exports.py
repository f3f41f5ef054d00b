"""A probe that finds where a package exports some names. It reads the files, and imports only those that match."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import re
from pathlib import Path
from typing import Any, Callable, Iterator

from .program import Note

# Their models and helpers have everyday names, and are not what a report means by them.
_SAMPLES = re.compile(r"examples?|benchmarks?|_vendor|testing\._internal\.(?!common_utils$|common_device_type$)")


def probe(execute: Callable[[], None], note: Note, package: str, names: list[str]) -> None:
    spec = importlib.util.find_spec(package)
    root = Path(spec.origin).parent if spec and spec.origin and spec.submodule_search_locations else None
    definition = re.compile(r"^(?:def|class) ({})\b".format("|".join(map(re.escape, names))), re.MULTILINE)
    homes: dict[str, list[str]] = {name: [package] for name in names}
    for file in sorted(root.rglob("*.py")) if root else ():
        module = ".".join([package, *file.relative_to(str(root)).with_suffix("").parts]).replace(".__init__", "")
        if not _SAMPLES.search(module):
            for name in set(definition.findall(file.read_text(errors="replace"))):
                homes[name].append(module)
    for name, modules in homes.items():
        exports = [export for module in modules for export in _exports(module, name)]
        public = [(module, value) for module, value in exports if "._" not in module]
        # Of two different things with one name, either could be meant.
        if len({id(value) for _, value in public or exports}) == 1:
            note(name=name, module=min((module for module, _ in public or exports), key=len))


def _exports(module: str, name: str) -> Iterator[tuple[str, Any]]:
    """The module, and each package above it that passes the same thing on."""
    with contextlib.suppress(Exception):
        value = getattr(importlib.import_module(module), name)
        while module:
            if getattr(importlib.import_module(module), name, None) is value:
                yield module, value
            module = module.rpartition(".")[0]
