"""Whose commands count."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field

from reprobisect.github.client import Client, Refused, Unanswered

_ASSOCIATIONS = ("OWNER", "MEMBER", "COLLABORATOR")
_LOGIN = re.compile(r"[\w-]{1,39}", re.ASCII)
_MAY_NOT_ASK_OR_NO_SUCH_USER = (403, 404)


class Maintainers(Struct, frozen=True):
    client: Client | None
    """None if GitHub is not to be asked."""
    repository: str
    _asked: dict[str, bool] = field(default_factory=dict)

    def wrote(self, comment: Mapping[str, Any]) -> bool:
        """A comment shows somebody whose membership is private as an outsider. Only a token can learn better."""
        if comment.get("author_association") in _ASSOCIATIONS:
            return True
        user = comment.get("user")
        login = str(user.get("login") or "") if isinstance(user, dict) else ""
        if not (self.client and self.client.has_token and _LOGIN.fullmatch(login)):
            return False
        if login not in self._asked:
            self._asked[login] = self._may_triage(self.client, login)
        return self._asked[login]

    def _may_triage(self, client: Client, login: str) -> bool:
        path = f"repos/{self.repository}/collaborators/{login}/permission"
        try:
            found = client.get(path, f"the permission of {login}")
        except Refused as error:
            if isinstance(error, Unanswered) or error.status not in _MAY_NOT_ASK_OR_NO_SUCH_USER:
                raise
            return False
        # The permission of the role `triage` is `read`, which everybody has in a public repository.
        return isinstance(found, dict) and (
            found.get("permission") in ("admin", "write") or found.get("role_name") == "triage"
        )
