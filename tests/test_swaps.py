"""Grafts that are swapped into a fork whose modules are loaded, and the kernels that runs pass on."""

import pytest

from reprobisect.bisect.grafts import swaps
from reprobisect.bisect.grafts.units import Key, Tree
from reprobisect.model.copying import replace
from reprobisect.runner.view import USER

REGISTRY = "TABLE = {}\ndef register(name):\n    return lambda f: TABLE.setdefault(name, f) and None\n"
BASE = "class Base:\n    def f(self):\n        return 2\n"
ROWS = "ROWS = {{\n    'a': 0,\n    'b': 0,\n    'c': 0,\n    'd': {},\n}}\n"
READERS = (
    "import functools\nTABLES = [ROWS]\n@functools.lru_cache(None)\n"
    "def merged():\n    return {k: v for table in TABLES for k, v in table.items()}\nmerged()\n"
)
NAMES = (
    "import re\nNAMES = (\n    'a',\n    'b',\n    'c',\n    'd',\n{})\nALL = []\nALL.extend(NAMES)\nPATTERN = None\n"
    "def recompile():\n    global PATTERN\n    PATTERN = re.compile('|'.join(ALL))\nrecompile()\n"
)
MAKER = "def make(n):\n    def inner():\n        return n * {}\n    return inner\nf = make(1)\n"
CASES = {
    "a function that only a table holds": (
        REGISTRY + "@register('a')\ndef f():\n    return 1\n",
        REGISTRY + "@register('a')\ndef f(n=2):\n    return n\n",
        "f",
        "TABLE['a']()",
    ),
    "a function that is registered for something else": (
        REGISTRY + "@register('a')\ndef f():\n    return 2\n",
        REGISTRY + "@register('b')\ndef f():\n    return 2\n",
        "f",
        "TABLE.get('b', lambda: 1)()",
    ),
    "a function that an import has handed out": (MAKER.format(1), MAKER.format(2), "make", "f()"),
    "a function that needs a new file": (
        "def f():\n    return 1\n",
        "from lib.extra import TWO\ndef f():\n    return TWO\n",
        "f",
        "f()",
    ),
    "a method that now calls super": (
        BASE + "class A(Base):\n    def f(self):\n        return 1\n",
        BASE + "class A(Base):\n    def f(self):\n        return super().f()\n",
        "A.f",
        "A().f()",
    ),
    "a static method that needs a new private one": (
        "class A:\n    @staticmethod\n    def f():\n        return 1\n",
        "class A:\n    @staticmethod\n    def f():\n        return A().__g()\n    def __g(self):\n        return 2\n",
        "A.f",
        "A.f()",
    ),
    "a row": (ROWS.format(1), ROWS.format(2), "ROWS['d']", "ROWS['d']"),
    "a new row of a table that others hold, and whose lookups are cached": (
        ROWS.format(1) + READERS,
        ROWS.format("1,\n    'e': 2") + READERS,
        "ROWS['e']",
        "merged().get('e', 1)",
    ),
    "a row that is taken from a table of which the import makes a pattern": (
        NAMES.format("    'e',\n"),
        NAMES.format(""),
        "NAMES['e']",
        "1 if PATTERN.match('e') else 2",
    ),
}


@pytest.mark.parametrize(("old", "new", "name", "call"), CASES.values(), ids=CASES)
def test_a_swap_takes_effect_in_its_own_fork_alone(make_runner, plain_python, tmp_path, old, new, name, call):
    (tmp_path / "site/lib").mkdir(parents=True)
    (tmp_path / "site/lib/core.py").write_text(old)
    base = Tree({"lib/__init__.py": b"", "lib/core.py": old.encode()}.get)
    donor = Tree({"lib/__init__.py": b"", "lib/core.py": new.encode(), "lib/extra.py": b"TWO = 2\n"}.get)
    runner, environment = make_runner(), replace(plain_python, overlay=tmp_path / "site")

    def printed(keys):
        source, given = f"from lib.core import *\nprint({call})", swaps.swapped(base, donor, keys)
        outcome = runner.run(source, environment, warm_for=source, probe=swaps.PROBE, given=given)
        return outcome.stdout or outcome.stderr

    assert [printed([Key("lib/core.py", name)]), printed([])] == ["2\n", "1\n"]


def test_only_a_real_graft_can_withdraw_a_registration():
    base = Tree({"a.py": b"@register\ndef pattern(): ...\ndef helper(): ...\n@register\ndef kept(): ...\n"}.get)
    donor = Tree({"a.py": b"@register\ndef kept(): pass\n"}.get)
    assert [key.name for key in base.source("a.py").units if swaps.withdraws(base, donor, key)] == ["pattern"]


def test_only_whole_kernels_pass_to_later_runs_with_the_same_headers(make_runner, plain_python, tmp_path):
    cache = f"import pathlib, tempfile\ncache = pathlib.Path(tempfile.gettempdir(), 'torchinductor_{USER}')\n"
    build = cache + "(cache / 'ab').mkdir(parents=True, exist_ok=True)\n"
    runner = make_runner()

    def seen(environment=plain_python, **options):
        return runner.run(cache + "print(*(path.name for path in cache.glob('*/*')))", environment, **options).stdout

    (tmp_path / "secret.so").touch()
    (tmp_path / "overlay").mkdir()
    files = "(cache / 'ab/kernel.so').touch()\n(cache / 'ab/graph.py').touch()\n"
    assert runner.run(f"{build}{files}(cache / 'ab/link.so').symlink_to('{tmp_path}/secret.so')", plain_python).clean
    runner.run(f"{build}(cache / 'ab/half.so').touch()\nwhile True: pass", plain_python, timeout=0.3)
    overlaid = replace(plain_python, overlay=tmp_path / "overlay")
    assert seen() == seen(replace(overlaid, overlay_is_python=True)) == "kernel.so\n"
    assert seen(overlaid) == seen(afresh=True) == "\n"
