"""What a report holds besides its headline: other programs and errors, a device, output that nothing judges."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from reprobisect.intake import read_report
from reprobisect.model.hardware import Check
from reprobisect.render import schema
from reprobisect.reproduce.elsewhere import with_a_check
from reprobisect.rewrite import Parsed, devices
from tests.conftest import triage

ONLY_REPRODUCE = ("--skip", "matrix,minimize,bisect")
SEVERAL = """\
# Three complaints

```python
import gadget
gadget.parse("+4")
```
```
ValueError: a sign is not allowed before the digits of '+4'
```

```python
import gadget
print(gadget.total([1, 2]))
```
```
Traceback (most recent call last):
OverflowError: the sum does not fit into its register
```

```python
import gadget
print("mean", gadget.mean([3, 3]))
```
```
mean 2.0
```
"""


def test_each_program_and_each_error_gets_an_answer(gadget_builds):
    result = triage(SEVERAL, "--package", "gadget", "--python", gadget_builds[0], *ONLY_REPRODUCE)
    jsonschema.validate(result, json.loads(schema.dumps()))
    answers = [(one["status"], one["basis"], one["is_headline"]) for one in result["parts"]["programs"]]
    assert answers == [
        ("reproduced", "quoted_error", True),
        ("not_reproduced", "quoted_error", False),
        ("reproduced", "shown_output", False),
    ]
    assert [error["seen_in"] for error in result["parts"]["errors"]] == [1, None]


def test_the_same_program_on_the_cpu_is_only_a_contrast():
    block = (
        "```python\nimport math\ndevice = '{}'\nprint('root:', math.sqrt(len(device) + 1))\n```\n```\nroot: {}\n```\n"
    )
    report = f"# Wrong root\n\n{block.format('mps', '7.0')}\nAnd:\n\n{block.format('cpu', '2.0')}"
    assert triage(report, *ONLY_REPRODUCE)["status"] == "cannot_run"


def test_a_report_for_another_device_gives_its_program_and_a_command():
    code = "sizes = {'mps': 7, 'cpu': 3}\nprint('size', sizes['mps'])\n"
    result = triage(f"# Wrong on mps\n\n```python\n{code}```\n```\nsize 7\n```\n", *ONLY_REPRODUCE)
    assert result["status"] == "cannot_run"
    assert result["hardware"] == {"device": "mps", "check": "shown_output", "command": "python attempt.py"}
    for size, status in (("7,", 1), ("3,", 0)):
        Path("repro.py").write_text(result["program"].replace("7,", size, 1))
        assert subprocess.run([sys.executable, "repro.py"], capture_output=True).returncode == status


@pytest.mark.parametrize(
    ("code", "after", "check", "holds"),
    [
        (
            "try:\n    x.sin()\nexcept Exception as e:\n    print(e)",
            "RuntimeError: no kernel",
            Check.QUOTED_ERROR,
            "\nx.sin",
        ),
        ("assert x.sum() == 2", "", Check.OWN, "assert x.sum"),
        ("a, b = x.sin().cpu(), x.cpu().sin()\nprint((a - b).abs().max())", "", Check.COMPARISON, "assert_close(a, b"),
        ("torch.compile(torch.sin)(x)", "", Check.EAGER, "_Cell"),
        ("print(x)", "", Check.NONE, "print(x)"),
    ],
)
def test_the_check_for_another_device(code, after, check, holds):
    report = read_report(f"```python\nimport torch\nx = torch.ones(2, device='xpu')\n{code}\n```\n{after}", "issue.md")
    checked = with_a_check(report.programs[0], report.claim)
    assert checked.check is check
    assert holds in checked.repro.render()
    assert "'xpu'" in checked.repro.render()


def test_output_that_nothing_judges_is_held_against_the_newest_release(index):
    for version, value in (("1.0.0", 2), ("1.1.0", 3)):
        index.add("gadget", version, {"gadget/__init__.py": f"VALUE = {value}\n"})
    report = "# Is this intended by anybody, I wonder?\n\nI looked at it for a long while, and I am not sure.\n\n"
    report += (
        "```python\nimport gadget, random\nprint(random.SystemRandom().random())\nprint('value', gadget.VALUE)\n```\n"
    )
    result = triage(report, "--package", "gadget==1.0.0")
    assert (result["status"], result["basis"]) == ("not_reproduced", "none")
    jsonschema.validate(result, json.loads(schema.dumps()))
    assert result["newest_output"] == {"version": "1.1.0", "failure": None, "changes": [["value 2", "value 3"]]}


@pytest.mark.parametrize(("name", "status"), [("parse_qsl", "reproduced"), ("parse_nothing", "cannot_run")])
def test_a_missing_import_is_found_in_the_package(name, status):
    report = f"```python\nimport urllib\n{name}('a', strict_parsing=True)\n```\nValueError: bad query field: 'a'\n"
    result = triage(report, "--package", "urllib", "--python", sys.executable, *ONLY_REPRODUCE)
    assert result["status"] == status
    assert ("from urllib.parse import parse_qsl" in result["program"]) == (status == "reproduced")


def test_an_error_that_the_reporter_has_seen_is_not_the_one_that_they_ask_for(index):
    library = "def plain(n): return n\ndef strict(n): raise ValueError('a bound cannot be negative')\n"
    index.add("gadget", "1.1.0", {"gadget/__init__.py": library})
    report = (
        "# It should raise an error for a negative bound\n\nI use gadget==1.0.0.\n\n```python\nimport gadget\n"
        "gadget.plain(-1)\n# ValueError: a bound cannot be negative\ngadget.strict(-1)\n```\n"
    )
    assert read_report(report, "issue.md", package="gadget").claim.versions == {"gadget": "1.0.0"}
    assert triage(report, "--package", "gadget==1.1.0", *ONLY_REPRODUCE)["status"] == "reproduced"


@pytest.mark.parametrize("line", ["parser.add_argument('--on', choices=('cpu', 'cuda'))", "is_fast = 'cuda' == device"])
def test_a_device_that_is_only_mentioned_is_not_needed(line):
    assert devices.accelerator(Parsed(line)) is None
