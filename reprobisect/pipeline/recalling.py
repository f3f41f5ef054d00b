"""A stored case as REPORT: by its id, or by its `repro.py` with `result.json` beside it."""

import contextlib
import json
import os
import re
from pathlib import Path

from msgspec.structs import fields

from reprobisect.model import codec
from reprobisect.model.copying import replace
from reprobisect.pipeline.request import JUDGING, STARTING
from reprobisect.pipeline.settings import Settings
from reprobisect.repro_store import Store

_ID = re.compile(r"[0-9a-f]{4,8}")
_WHERE = ("torch", "python", "package_version", "bad")


def case_named(source: str, settings: Settings) -> str | None:
    """The id, if `source` means a stored case. A file of that name comes first."""
    if _ID.fullmatch(source) and not os.path.lexists(source):
        return source
    path = Path(source)
    if path.name not in ("repro.py", "original.py"):
        return None
    with contextlib.suppress(Exception):  # Whatever is amiss, the file is still a script.
        triage = json.loads(path.with_name("result.json").read_bytes())["id"]
        with Store(settings.home) as store:
            stored = store.result(triage)
        return stored.id if path.read_text(encoding="utf-8") in (stored.program, stored.original) else None
    return None


def as_it_was_asked(triage: str, now: Settings, store: Store) -> Settings:
    """What the bug is and where it starts come from then, unless they are given. Trust comes only from now."""
    then = codec.decode(Settings, json.loads(store.document(triage, "settings") or "{}"))
    defaults = {field.name: field.default for field in fields(Settings)}
    recalled = {*JUDGING, *STARTING, "project"}
    if now.told:
        recalled -= {"bug", "check_output", "check_command"}
    names_its_start = any(getattr(now, name) for name in _WHERE)
    if names_its_start:
        recalled -= set(_WHERE)
    settings = replace(now, **{name: getattr(then, name) for name in recalled if getattr(now, name) == defaults[name]})
    start = store.case(triage).start
    if names_its_start or start is None:
        return settings
    if then.bad and start.commit:
        return replace(settings, good=now.good or then.good)
    # "latest" and the active environment may since have become others.
    if start.home is None:
        return replace(settings, python=str(start.executable), torch=None, package_version=None)
    return replace(settings, bad=None, package_version=start.version or None)
