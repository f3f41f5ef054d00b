"""Programs and a claim -> a self-checking program and its failure, or an honest reason why not."""

from reprobisect.reproduce.finding import Finding
from reprobisect.reproduce.reproducer import Reproducer, without_running
from reprobisect.reproduce.user_check import UserCheck

__all__ = ["Finding", "Reproducer", "UserCheck", "without_running"]
