"""What looks like a secret in a project's files, so that it can be kept out of all that the tool writes."""

import contextlib
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

from msgspec import Struct

from reprobisect.model import codec
from reprobisect.runner.project import Project

Value = TypeVar("Value")
MASK = "<secret>"
_SHORTEST = 5
_SHORTEST_END = 10
_MOST_FILE_BYTES = 256 * 1024
_MOST_BYTES = 32 * 10**6
_MOST_SECRETS = 2000
_MOST_FILES_OF_A_FOLDER = 500
_NO_SETTINGS_IN = re.compile(r"\.(?:git|hg|tox|nox|venv|.*cache)")
_NEVER_MASKED = frozenset(
    "kind type bases frames status verdict saw outcome proof basis ladder executable folders".split()
)
"""The tool's own words, which a weak password may happen to equal."""

_SECRET_NAME = (
    r"(?i:(?<!pad_)(?<![eb]os_)(?<!unk_)(?<!sep_)(?<!cls_)(?<!mask_)(?<=[a-z_-])token|secret|passw(?:or)?d|passphrase"
    r"|(?<![a-z])(?:pass|pwd?)|credentials?|(?:api|access|secret|private|signing|auth)[_-]?key|_KEY|authorization|dsn"
    # By itself, "token" is also a word of a text.
    r"""|cookie|(?<![a-z_-])token(?!['"]? *[=:] *['"]?(?-i:[A-Z]?[a-z]+)(?:['"]|$)))"""
)
_QUOTED = r"""(?:"(?:Bearer )?([^"\n]+)"|'(?:Bearer )?([^'\n]+)')"""
_PLACEHOLDER = re.compile(r"(?i)true|false|null|none|[<$\[{(].*")
_BY_ITS_FORM = (
    r"\b((?:gh[pousr]_|github_pat_|glpat-|hf_|sk-|[sr]k_live_|xox[abprs]-|pypi-|npm_)[\w-]{16,}|(?:AKIA|ASIA|AIza)[\w-]{16,})",
    r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)",
    r"://[^/\s:@]{0,200}:([^/\s@]{1,200})@",
    r"(?m)^([A-Za-z0-9+/]{64,76})$(?=[^-]{0,8000}-----END [A-Z ]*PRIVATE KEY)",
)
_IN_CODE = (*_BY_ITS_FORM, rf"""{_SECRET_NAME}(?:['"]\]? *[=:]|(?:: \w+)? *=) *{_QUOTED}""")
_IN_DATA = (*_BY_ITS_FORM, rf"""{_SECRET_NAME}['"]? *[=:] *(?:{_QUOTED}|(?:Bearer )?([^'"\s]\S*))""")
_OF_SETTINGS = re.compile(r"(?i)\.(?:json|ya?ml|toml|ini|cfg|conf|properties|xml)$")
_OF_VARIABLES = r"(?i).*\.env|\.env.*"
_OF_KEYS = re.compile(r"(?i)\.(?:p12|pfx|jks|keystore|kdbx|gpg)$")
# Each kind of file, by its name, with where the secrets stand in it.
_KINDS = (
    (r".*\.py", _IN_CODE),
    (
        r"(?i).*\.(?:pem|key|token|secret)|id_\w+sa|\.?(?:\w+[_-])?(?:token|secret|password|key)(?:\.txt)?",
        (r"(\S{12,})",),
    ),
    (r"(?i)\.netrc", (r"password +(\S+)",)),
    (_OF_VARIABLES, (*_IN_DATA, r"""=['"]?((?=[\w+-]*\d)(?=[\w+-]*[A-Za-z])[\w+-]{16,})""")),
    (r".*", _IN_DATA),
)
_SETTINGS_MODULE = re.compile(r"(?i)(?:^|[/_])(?:settings|conf|config|secrets?|credentials|keys|env)(?:[_/]|\.py$)")


class Secrets(Struct, frozen=True, dict=True):
    values: frozenset[str] = frozenset()

    @classmethod
    def of(cls, project: Project) -> "Secrets":
        found = dict.fromkeys(value for place, text in _small_texts(project) for value in _values_in(place, text))
        return cls(frozenset(list(found)[:_MOST_SECRETS]))

    def are_in(self, text: str) -> bool:
        return bool(self.values) and self._pattern.search(text) is not None

    def masked(self, text: str) -> str:
        return self._pattern.sub(MASK, text) if self.values else text

    def masked_in(self, value: Value) -> Value:
        """In every text of one of the model's values."""
        return codec.decode(type(value), self._masked_data(codec.encode(value))) if self.values else value

    def _masked_data(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: item if key in _NEVER_MASKED else self._masked_data(item) for key, item in data.items()}
        if isinstance(data, list):
            return [self._masked_data(item) for item in data]
        return self.masked(data) if isinstance(data, str) else data

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """Messages shorten a long value, so either of its ends counts too."""
        ends = {end for value in self.values for end in _ends(value)}
        forms = (re.escape(end) if len(end) >= _SHORTEST_END else rf"(?<!\w){re.escape(end)}(?!\w)" for end in ends)
        return re.compile("|".join(sorted(forms, key=len, reverse=True)))


def is_private(project: Project, secrets: Secrets, place: str) -> bool:
    """Data and settings, as against code."""
    is_code = place.endswith(".py") and not _SETTINGS_MODULE.search(place)
    return not is_code or secrets.are_in(project.text(place) or "")


def may_hold_a_secret(project: Project, secrets: Secrets, place: str) -> bool:
    """A file of variables is only trusted once it has been cut down, and a store of keys never."""
    if _OF_KEYS.search(place) or (
        re.fullmatch(_OF_VARIABLES, posixpath.basename(place)) and place not in project.texts
    ):
        return True
    text = (project.content(place) or b"").decode(errors="replace")
    return secrets.are_in(text) or any(_values_in(place, text))


def is_uncut_settings(project: Project, place: str) -> bool:
    """The failure needs the file, but nothing has shown which of its settings."""
    return bool(_OF_SETTINGS.search(place)) and place not in project.texts


def _ends(value: str) -> Iterator[str]:
    yield value
    for length in range(_SHORTEST_END, min(len(value), 3 * _SHORTEST_END)):
        yield from (value[:length], value[-length:])


def _small_texts(project: Project) -> Iterator[tuple[str, str]]:
    """The smallest first, since settings are small."""
    files = {place: path for place, path in project.files.items() if path.is_file()}
    # A program can also read these, by their real paths.
    folders = [path for path in project.files.values() if path.is_dir()]
    folders += [
        path for root in project.mounts for path in root.glob(".*/") if not _NO_SETTINGS_IN.fullmatch(path.name)
    ]
    for folder in folders:
        files |= {str(path): path for path in islice(folder.rglob("*"), _MOST_FILES_OF_A_FOLDER) if path.is_file()}
    sizes, room = {place: path.stat().st_size for place, path in files.items()}, _MOST_BYTES
    for place in sorted(sizes, key=sizes.__getitem__):
        room -= sizes[place]
        if room < 0 or sizes[place] > _MOST_FILE_BYTES:
            return
        with contextlib.suppress(OSError):
            yield place, files[place].read_text(encoding="utf-8", errors="replace")


def _values_in(place: str, text: str) -> Iterator[str]:
    patterns = next(signs for name, signs in _KINDS if re.fullmatch(name, posixpath.basename(place), re.DOTALL))
    matches = (found for pattern in patterns for found in re.finditer(pattern, text, re.MULTILINE))
    values = (found[found.lastindex or 0].rstrip(",") for found in matches)
    yield from (value for value in values if len(value) >= _SHORTEST and not _PLACEHOLDER.fullmatch(value))
