"""A release or a nightly, as it is installed."""

from contextlib import AbstractContextManager

from msgspec import Struct

from reprobisect.environments import Build, Environments, Needs
from reprobisect.model import Environment


class Wheel(Struct, frozen=True):
    build: Build
    environments: Environments
    needs: Needs
    for_one_run: bool = False

    @property
    def key(self) -> str:
        return f"{self.build} from {self.build.channel}"

    @property
    def label(self) -> str:
        return str(self.build)

    def environment(self) -> AbstractContextManager[Environment]:
        return self.environments.get(self.build, self.needs, for_one_run=self.for_one_run)
