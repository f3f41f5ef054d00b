"""A graft as definitions to swap into a warm fork, which takes a tenth of the time of a new interpreter."""

import ast
from collections.abc import Iterable
from typing import Any

from reprobisect.bisect.grafts.followers import is_a_value, to_run_again
from reprobisect.bisect.grafts.graft import Graft
from reprobisect.bisect.grafts.units import Key, Source, Tree, Unit

PROBE = "swap"


def swapped(base: Tree, donor: Tree, keys: Iterable[Key], traces: bool = False) -> dict[str, Any]:
    """What the guest's probe is given. With `traces` it also notes which lines run."""
    graft = Graft.of(base, donor, keys)
    units = (_described(graft, key) for key in graft.in_order)
    new_files = {file: source.text for file in sorted(graft.new_files) if (source := donor.source(file))}
    files = dict.fromkeys(key.file for key in graft.in_order)
    again = {_module(file): statements for file in files if (statements := _to_run_again(graft, file))}
    return {"units": list(filter(None, units)), "again": again, "new_files": new_files, "traces": traces}


def _to_run_again(graft: Graft, file: str) -> list[str]:
    """As the graft has them. A row that it takes away is then gone too."""
    keys = [key for key in graft.in_order if key.file == file]
    units = (graft.donor.unit(key) or graft.base.unit(key) for key in keys)
    values = [unit for unit in units if unit and is_a_value(unit)]
    if not values:
        return []
    source = Source(file, graft.written(file))
    changed = filter(None, (source.units.get(unit.owner or unit.key) for unit in values))
    return [source.text_of(unit.lines) for unit in to_run_again(source, changed)]


def _module(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def withdraws(base: Tree, donor: Tree, key: Key) -> bool:
    """Whether the graft removes a function that a decorator may have registered, which no swap can undo."""
    unit = base.unit(key)
    return unit is not None and unit.owner is None and donor.unit(key) is None and bool(_decorators(unit))


def _described(graft: Graft, key: Key) -> dict[str, Any] | None:
    """None for what a loaded module cannot take: a removal, or a new head for a class."""
    ours, theirs = graft.base.unit(key), graft.donor.unit(key)
    unit, source = theirs or ours, graft.donor.source(key.file)
    if unit is None or source is None:
        return None
    if unit.is_row and unit.owner:
        source = Source(key.file, graft.written(key.file))
        ours, unit = None, source.units.get(unit.owner)
        text = source.text_of(unit.lines) if unit else ""
    else:
        text = graft.new_text(key) if theirs and not (ours and isinstance(unit.node, ast.ClassDef)) else ""
    if not (unit and text):
        return None
    # With other decorators it may be registered for something else, so it is defined anew.
    lines = ours.lines if ours and _decorators(ours) == _decorators(unit) else range(0)
    return {
        "module": _module(key.file),
        "owners": unit.owner.name.split(".") if unit.owner else [],
        "text": text,
        "start": lines.start,
        "stop": lines.stop,
    }


def _decorators(unit: Unit) -> list[str]:
    return [ast.unparse(decorator) for decorator in getattr(unit.node, "decorator_list", ())]
