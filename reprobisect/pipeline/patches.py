"""From what the user names to a patch: a file, standard input or a pull request."""

import re

from reprobisect import github
from reprobisect.bisect.history import UPSTREAMS
from reprobisect.bisect.patches.patch import Patch, Unusable, read_patch
from reprobisect.intake.reading.files import MOST_BYTES, decoded, read_bytes
from reprobisect.model import UserError
from reprobisect.model.text import one_line
from reprobisect.pipeline.settings import Settings

_ON_GITHUB = re.compile(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$")


def from_file(path: str, settings: Settings) -> Patch:
    name = "the patch on standard input" if path == "-" else one_line(path.encode(errors="replace").decode())
    return _read(read_bytes(path), name, bool(settings.build_command))


def from_option(given: str, issue: str | None, settings: Settings) -> Patch:
    """A bare number is in the report's own repository, else in that of --repo, else in the package's upstream."""
    if re.fullmatch(r"#?[0-9]{1,9}", given):
        addresses = (settings.repo or "", UPSTREAMS.get(settings.package, ""))
        known = (found[1] for address in addresses if (found := _ON_GITHUB.search(address)))
        if (repository := issue.partition("#")[0] if issue else next(known, None)) is None:
            raise UserError(f"the repository of {settings.package} is unknown; write --pr owner/repo#N")
        given = f"{repository}#{given.lstrip('#')}"
    if (pull_request := github.Issue.named(given)) is None:
        raise UserError(f"--pr {one_line(given, 60)!r} is not a pull request; write N, owner/repo#N or its address")
    name = f"pull request {pull_request}"
    diff = github.Client(settings.offline).diff(f"repos/{pull_request.repository}/pulls/{pull_request.number}", name)
    return _read(diff, name, bool(settings.build_command))


def asked_in_comment(repository: str, pull_request: github.PullRequest) -> Patch | Unusable:
    name = f"pull request {github.Issue(repository, pull_request.number)}"
    if pull_request.problem:
        return Unusable(name, pull_request.problem)
    try:
        return _read(pull_request.content, name, can_build=False)
    except UserError as error:
        return Unusable(name, str(error))


def _read(data: bytes, name: str, can_build: bool) -> Patch:
    if len(data) > MOST_BYTES:
        raise UserError(f"{name} is over the limit of {MOST_BYTES // 10**6} MB; keep only the files of the fix")
    return read_patch(decoded(data).replace("\r\n", "\n"), name, can_build)
