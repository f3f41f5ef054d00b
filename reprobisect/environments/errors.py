from reprobisect.model import UserError


class Unavailable(UserError):
    """No such environment can exist on this machine: there is no wheel, no Python for it, or it does not import."""


class InstallFailed(UserError):
    """The environment may well exist, but the network or the disk let us down."""
