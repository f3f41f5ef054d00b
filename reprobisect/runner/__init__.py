"""(program, environment) -> what happened."""

from reprobisect.runner.limits import Limits
from reprobisect.runner.reply import read_exception
from reprobisect.runner.runner import Runner
from reprobisect.runner.sandbox import Sandbox, sandbox_problem
from reprobisect.runner.warm_up import compiles, warm_up_for

__all__ = ["Limits", "Runner", "Sandbox", "compiles", "read_exception", "sandbox_problem", "warm_up_for"]
