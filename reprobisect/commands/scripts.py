"""`exec` and `check`: running a script as it is."""

import ast
import sys
from pathlib import Path

from reprobisect.commands.session import workbench, write_out
from reprobisect.environments import inspect_environment
from reprobisect.intake import read_bytes
from reprobisect.intake.files import to_source
from reprobisect.model import Environment, Outcome, UserError
from reprobisect.render import terminal
from reprobisect.settings import Settings
from reprobisect.workbench import Workbench


def execute(versions: str, file: str, settings: Settings) -> int:
    source = to_source(read_bytes(file), file)
    all_clean = True
    with workbench(settings) as bench:
        needs = bench.needs([source])
        builds = [bench.environments.catalog.find(settings.package, version.strip()) for version in versions.split(",")]
        for build in builds:
            with bench.environments.get(build, needs) as environment:
                outcome = bench.runner.run(source, environment)
            write_out(f"=== {environment.label}, Python {environment.python}\n{terminal.safe(outcome.stdout)}")
            sys.stderr.write(terminal.safe(outcome.stderr))
            write_out(terminal.safe(f"=== {environment.label}: {outcome.limit or outcome} ({outcome.seconds:.1f} s)\n"))
            all_clean = all_clean and outcome.clean
    return 0 if all_clean else 1
