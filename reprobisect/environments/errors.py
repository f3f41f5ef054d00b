from reprobisect.model import UserError


class Unavailable(UserError):
    """No such environment can exist on this machine: there is no wheel, no Python for it, or it does not import."""


class NoCompanion(Unavailable):
    """This source has the build, but not a package that must come from the same source."""

    def __init__(self, message: str, companion: str) -> None:
        super().__init__(message)
        self.companion = companion


class WantsExecutableStack(Unavailable):
    """It does not import, because glibc refuses one of its libraries that."""


class InstallFailed(UserError):
    """The environment may well exist, but the network or the disk let us down."""
