"""The JSON Schema of `result.json`, made from the types that the result is written from."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from reprobisect.model import Result
from reprobisect.render.as_json import ANSWERS, LEFT_OUT, SCHEMA

_REFERENCE = "#/$defs/"
_TEXT_OR_NULL = {"type": ["string", "null"]}
_ADDED: dict[str, dict[str, Any]] = {
    "Result": {"schema": {"const": SCHEMA}},
    "Environment": {"torch": _TEXT_OR_NULL},
    "Cell": {"file": _TEXT_OR_NULL},
    "Debugging": {"written": {"type": "array", "items": {"type": "string"}}},
}
"""The keys that are no fields, by their class."""


def dumps() -> str:
    types = [Result, *(kind | None for kind in ANSWERS.values())]
    (_, *answers), kinds = msgspec.json.schema_components(types, schema_hook=lambda path: {"type": "string"})
    kinds["Result"]["properties"] |= dict(zip(ANSWERS, answers, strict=True))
    for name, kind in kinds.items():
        kind.pop("title", None)
        if "properties" in kind:
            kept = {key: value for key, value in kind["properties"].items() if key not in LEFT_OUT.get(name, ())}
            kind["properties"] = {key: _without_default(value) for key, value in (kept | _ADDED.get(name, {})).items()}
            kind["required"] = list(kind["properties"])
    top = kinds.pop("Result")
    opening = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "reprobisect's result.json"}
    used = sorted(_used(top, kinds, set()))
    return json.dumps({**opening, **top, "$defs": {name: kinds[name] for name in used}}, indent=1) + "\n"


def _without_default(value: dict[str, Any]) -> dict[str, Any]:
    """Every key is always written."""
    return {key: item for key, item in value.items() if key != "default"}


def _used(kind: Any, kinds: dict[str, Any], seen: set[str]) -> set[str]:
    for name in _references(kind):
        if name not in seen:
            seen.add(name)
            _used(kinds[name], kinds, seen)
    return seen


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.startswith(_REFERENCE):
        yield value.removeprefix(_REFERENCE)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _references(item)
