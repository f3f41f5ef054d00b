"""`replace` for the structs that all values are. A struct's class takes a twentieth of a dataclass's time to define."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dataclasses import replace  # noqa: TID251 - Only under this name does mypy check the fields.
else:
    from msgspec.structs import replace

__all__ = ["replace"]
