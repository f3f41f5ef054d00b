"""Cutting a thread into posts, and posts into passages: fenced, or not."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from msgspec import Struct

# Only fences are wanted. HTML would swallow one that follows `<details>`, and indented code may be a list's fence.
_MARKDOWN = (
    MarkdownIt("zero", {"maxNesting": 40})
    .enable(["fence", "blockquote", "list", "heading"])
    .disable(["inline", "text_join"])
)
_NEW_POST = re.compile(
    r"\[[A-Za-z][\w-]{1,38}\]|(?:#+ |\*\*)?@?[\w-]{1,39}(?:\*\*)? (?:commented|replied|wrote)\b.{0,60}"
    r"|#+ Comment\b.{0,80}|<!-- comment -->"
)
_FENCE_AFTER_TEXT = re.compile(r"^([^`\n]{0,400}[^`\s>*+\-.\d]|[^`\n]{2,400}[A-Za-z][.]) ?(```\w{0,12})$", re.MULTILINE)
_CODE_AFTER_FENCE = re.compile(r"^( {0,8}```(?:python3?|py)?) ?((?:import|from|def|class|>>>) [^`\n]*)$", re.MULTILINE)
_LABEL_INSIDE = re.compile(r"\A *(?:python3?|py) *(?=\n)", re.IGNORECASE)
_QUOTES_FOR_A_FENCE = re.compile(r"^'''\n((?:import|from) (?:(?!'''$).*\n)+)'''$", re.MULTILINE)
_HTML = re.compile(r"</?(?:pre|code|details|p)(?: [^<>\n]{0,200})?>|<summary>[^\n]{0,200}?</summary>")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'", "&amp;": "&"}
_QUOTE = re.compile(r"(?:> ?(?!>>)){1,8}(?<!>>>)")
_COMMENT_LINE = re.compile(r"^ {0,8}<!--(?! comment -->)[^\n]{0,2000}?-->$", re.MULTILINE)


class Passage(Struct, frozen=True):
    lines: tuple[str, ...]
    first_line: int
    post: int
    label: str | None = None
    """A fence's language, which may be empty; None outside fences."""


class Line(Struct, frozen=True):
    """One that is not code."""

    text: str
    post: int
    is_log: bool


def passages(text: str) -> Iterator[Passage]:
    text = _FENCE_AFTER_TEXT.sub(r"\1\n\2", _CODE_AFTER_FENCE.sub(r"\1\n\2", _COMMENT_LINE.sub("", text)))
    lines = text.split("\n")
    _close_fences(lines)
    posts = _Posts()
    done = 0
    for token in _MARKDOWN.parse("\n".join(lines)) if "```" in text or "~~~" in text else ():
        if token.type == "fence" and token.map:
            start, end = token.map
            yield from posts.prose(lines[done:start], done)
            label = token.info.strip().lower().partition(" ")[0]
            yield Passage(tuple(_LABEL_INSIDE.sub("", token.content).split("\n")), start + 2, posts.current, label)
            posts.has_text, done = True, end
    yield from posts.prose(lines[done:], done)


def _close_fences(lines: list[str]) -> None:
    """A labelled fence cannot close another. If one stands inside, the first was never closed: drop its opening."""
    opened: int | None = None
    for number, line in enumerate(lines):
        if fence := re.fullmatch(r" {0,3}```(\w*)", line):
            if opened is not None and fence[1]:
                lines[opened] = ""
            opened = number if opened is None or fence[1] else None
    if opened is not None:
        lines[opened] = ""


class _Posts:
    def __init__(self) -> None:
        self.current = 0
        self.has_text = False
        self._lines_seen = 0

    def prose(self, lines: list[str], offset: int) -> Iterator[Passage]:
        pending: list[str] = []
        first = offset + 1
        lines = _QUOTES_FOR_A_FENCE.sub(r"\n\1", "\n".join(lines)).split("\n") if "'''" in lines else lines
        for number, line in enumerate(lines, start=offset + 1):
            if len(line) < 140 and _NEW_POST.fullmatch(line):
                yield Passage(tuple(pending), first, self.current)
                pending, first = [], number + 1
                # The name above the opening post has only the title before it.
                self.current += self.has_text
            else:
                pending.append(_plain(line))
                self._lines_seen += bool(line)
                self.has_text = self.has_text or self._lines_seen > 1
        yield Passage(tuple(pending), first, self.current)


def _plain(line: str) -> str:
    quote = _QUOTE.match(line)
    if quote and not line.startswith(">>>"):
        line = line[quote.end() :]
    if "<" in line:
        line = _HTML.sub("", line)
    for entity, character in _ENTITIES.items() if "&" in line else ():
        line = line.replace(entity, character)
    return line
