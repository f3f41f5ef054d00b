"""`--offline` uses what the cache has, asks nobody, and says what that has cost."""

import json
import shutil
from pathlib import Path

import pytest

from tests.conftest import cli, refusal, triage
from tests.support.registry import Registry
from tests.support.server import serving

REPORT = "import gadget\nassert gadget.TWO == 2\n"
TWO = {"1.0.0": 2, "1.1.0": 2, "1.2.0": 3, "1.3.0": 3, "1.4.0": 3, "1.5.0.dev20260101": 2, "1.5.0": 2}


@pytest.fixture
def cache(index, monkeypatch):
    """Installs builds. Then every address that the command knows leads to a server that must hear nothing."""
    for version, two in TWO.items():
        index.add("gadget", version, {"gadget/__init__.py": f"TWO = {two}\n"})
    heard = []

    def install(version, *more):
        assert cli("env", "get", version, "--package", "gadget", "--index", index.url, *more).returncode == 0

    with Registry(monkeypatch) as registry, serving(lambda *request: heard.append(request) or (500, {}, b"")) as url:
        install.registry = registry
        install.offline = ["--offline", "--index", url, "--repo", f"{url}/gadget.git"]
        yield install
    assert heard == []


def bisect(start, *arguments):
    return triage(REPORT, "--package", f"gadget=={start}", *arguments, command="bisect", name="bug.py")


def test_a_boundary_says_what_the_cache_lacks_and_closes_when_it_is_there(cache, index):
    cache("1.0.0")
    cache("1.3.0")
    downloads = len(index.downloads)

    result = bisect("1.3.0", *cache.offline)

    introduced, fixed = result["bisect"]["introduced"], result["bisect"]["fixed"]
    assert (introduced["before"], introduced["after"], introduced["cause"][0]["name"]) == ("1.0.0", "1.3.0", "TWO")
    assert "the cache lacks 2 releases in it (1.1.0, 1.2.0)" in introduced["summary"]
    assert (fixed["outcome"], "only cached builds" in fixed["summary"]) == ("unknown", True)
    assert len(index.downloads) == downloads

    for version in ("1.1.0", "1.2.0", "nightly"):
        cache(version)
    found = bisect("1.3.0", *cache.offline)["bisect"]
    assert (found["introduced"]["before"], found["introduced"]["after"]) == ("1.1.0", "1.2.0")
    assert "lacks" not in found["introduced"]["summary"]
    assert (found["fixed"]["after"], "(1.4.0)" in found["fixed"]["summary"]) == ("1.5.0.dev20260101", True)

    assert bisect("1.3.0")["bisect"]["fixed"]["before"] == "1.4.0"


def test_with_no_list_of_the_releases_a_boundary_does_not_pass_for_exact(cache):
    cache("1.1.0")
    cache("1.2.0")
    shutil.rmtree("cache/listings")
    assert "may hold releases" in bisect("1.2.0", "--good", "1.1", *cache.offline)["bisect"]["introduced"]["summary"]


def test_the_start_is_the_nearest_cached_build_unless_one_is_named(cache):
    Path("bug.md").write_text(f"[pip3] gadget==1.2.0\n```python\n{REPORT}```\n")
    run = ["run", "bug.md", "--skip", "matrix,minimize,bisect", "--json", *cache.offline]
    assert "run once without --offline" in refusal(cli(*run, "--package", "gadget"))
    cache("1.4.0")
    assert json.loads(cli(*run, "--package", "gadget").stdout)["environment"]["versions"]["gadget"] == "1.4.0+cpu"
    assert "gadget 1.2.0 is not in the cache, which has 1.4.0" in refusal(cli(*run, "--package", "gadget==1.2.0"))


def test_an_environment_with_more_packages_serves_but_not_one_with_a_pin(cache):
    cache.registry.add("widget", "1.0")
    cache("1.0.0", "--with", "widget")
    cache("1.1.0", "--with", "widget==1.0")

    def get(*arguments):
        return cli("env", "get", *arguments, "--package", "gadget", *cache.offline[:3])

    served = (["1.0"], ["1.0", "--with", "widget>=1"], ["latest", "--with", "widget==1.0"])
    assert [get(*arguments).returncode for arguments in served] == [0, 0, 0]
    assert "pinned" in refusal(get("1.1"))
    assert "no gadget 1.0.0 with widget>=2" in refusal(get("1.0", "--with", "widget>=2"))
    assert "with Python 3.7" in refusal(get("1.0", "--python-version", "3.7"))
