"""`comment`. The result comes from the job that ran a stranger's code, so nothing in it is trusted."""

import json
import re

from reprobisect import github
from reprobisect.commands.session import write_out
from reprobisect.github.comment import MOST_CHARACTERS
from reprobisect.intake import MOST_BYTES, read_bytes
from reprobisect.model import Result, Status, UserError
from reprobisect.render import as_json, markdown
from reprobisect.render.labels import LABELS
from reprobisect.repro_store.migrations import with_values_for_words

_DISCLOSURE = "\n<sub>reprobisect made this comment from runs of the report's code, by fixed rules.</sub>\n"


def comment(path: str, named: str, with_labels: bool, dry_run: bool) -> None:
    issue = github.Issue.named(named)
    if issue is None:
        raise UserError(f"--issue {named!r} is not an issue; write owner/repo#N")
    result = read_result(path)
    if result.status is Status.NO_CODE:
        write_out("The report has no code, so there is nothing to say.\n")
    elif dry_run:
        write_out(body_of(result, issue))
    else:
        labels = labels_of(result) if with_labels else []
        write_out(github.post_comment(github.Client(), issue, body_of(result, issue), labels) + "\n")


def read_result(path: str) -> Result:
    data = read_bytes(path)
    try:
        if len(data) > MOST_BYTES:
            raise ValueError(f"it is over {MOST_BYTES // 10**6} MB")
        return as_json.from_json(with_values_for_words(json.loads(data)))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(
            f"{path} is not a result of reprobisect ({error}); give the result.json that --out wrote"
        ) from None


def body_of(result: Result, issue: github.Issue) -> str:
    version = result.environment.version if result.environment and result.environment.package == "torch" else ""
    start = f" --torch {version}" if re.fullmatch(r"[\w.]{1,30}", version, re.ASCII) else ""
    return (
        markdown.to_markdown(result, f"reprobisect run '{issue}'{start}", MOST_CHARACTERS - len(_DISCLOSURE))
        + _DISCLOSURE
    )


def labels_of(result: Result) -> list[str]:
    """Only names of our own choosing: a label can start another workflow."""
    routed = result.action or result.layer  # A result that an earlier version stored has no action.
    suggested = [label for label in routed.labels if label in LABELS] if routed else []
    return [f"reprobisect: {result.status.replace('_', ' ')}", *suggested]
