"""A repository's open issues."""

from collections.abc import Iterator, Sequence

from reprobisect.github.client import Client
from reprobisect.github.issues import Issue
from reprobisect.model import Progress

_NEWEST_FIRST = {"sort": "created"}


def search_issues(
    client: Client, repository: str, labels: Sequence[str], words: str | None, progress: Progress
) -> Iterator[Issue]:
    """Newest first. If GitHub leaves some out, that is said."""
    if words:
        terms = " ".join([f"repo:{repository} is:issue is:open", *(f'label:"{label}"' for label in labels), words])
        pages = client.pages("search/issues", f"the issues of {repository}", {"q": terms, **_NEWEST_FIRST})
    else:
        query = {"state": "open", **_NEWEST_FIRST} | ({"labels": ",".join(labels)} if labels else {})
        pages = client.pages(f"repos/{repository}/issues", f"repository {repository}", query)
    listed, page, has_said_so = 0, None, False
    for page in pages:
        if page.is_incomplete and not has_said_so:
            progress.say("GitHub's search ran out of time, so some issues may be missing; try again, or narrow it")
            has_said_so = True
        listed += len(page.items)
        yield from (Issue(repository, int(fields["number"])) for fields in page.items if "pull_request" not in fields)
    if page and (page.next or listed < page.total):
        of_all = f" of {page.total:,}" if page.total else ""
        progress.say(f"the list was cut after the newest {listed:,}{of_all}; narrow it with --label or --search")
