"""What a bug depends on, and the setting that avoids it."""

import pytest

from reprobisect.matrix.conditions import find_conditions
from reprobisect.model import Progress, Verdict
from reprobisect.model.conditions import Aspect, Condition
from reprobisect.render.conditions import remarks
from tests.test_on_torch import bug_of

FAULTY = """\
import torch
torch.backends.mkldnn.enabled = True
def total(x):
    return x.sum() + (x.dtype == torch.float64 and not x.is_contiguous() and torch.backends.mkldnn.enabled)
whole = torch.ones(3, 4, dtype=torch.float64)
x = (whole + 1).t()
assert total(x) == x.sum()
"""


@pytest.mark.torch
def test_each_condition_is_found_and_a_setting_that_passes_is_a_workaround(bench, torch_environment):
    found = find_conditions(bug_of(bench, torch_environment, FAULTY), False, bench.runner, Progress(), lambda _: None)
    assert {condition.change for condition in found if condition.verdict is Verdict.FAIL} >= {"requires_grad=True"}
    said = dict(remarks(found))
    assert "only in float64, and only with an input that is not contiguous, and only with mkldnn." in said["Conditions"]
    assert said["Workaround"] == "The whole program passes with `torch.backends.mkldnn.enabled = False`."


def test_only_is_not_said_of_a_dtype_that_another_one_shares_nor_of_a_size():
    conditions = [
        Condition("float32 inputs", Verdict.PASS, Aspect.DTYPE, "in float16"),
        Condition("bfloat16 inputs", Verdict.FAIL, Aspect.DTYPE, "in float16"),
        Condition("a first size of 0", Verdict.PASS, Aspect.SIZE, "at other sizes"),
        Condition("dynamic=False", Verdict.OTHER, Aspect.SETTING, "with dynamic shapes"),
    ]
    assert list(remarks(conditions)) == [
        ("Conditions", "It passes with float32 inputs. It still happens with bfloat16 inputs.")
    ]
