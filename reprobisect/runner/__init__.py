"""(program, environment) -> what happened."""

from reprobisect.runner.limits import Limits
from reprobisect.runner.project import Launch, Project
from reprobisect.runner.reply import read_exception
from reprobisect.runner.runner import Runner
from reprobisect.runner.sandbox import Sandbox, best_containment
from reprobisect.runner.secrets import Secrets, is_private, is_uncut_settings, may_hold_a_secret
from reprobisect.runner.stamps import StampedMemo, stamp
from reprobisect.runner.warm_up import compiles, uses_cuda, uses_inductor, warm_up_for

__all__ = [
    "Launch",
    "Limits",
    "Project",
    "Runner",
    "Sandbox",
    "Secrets",
    "StampedMemo",
    "best_containment",
    "compiles",
    "is_private",
    "is_uncut_settings",
    "may_hold_a_secret",
    "read_exception",
    "stamp",
    "uses_cuda",
    "uses_inductor",
    "warm_up_for",
]
