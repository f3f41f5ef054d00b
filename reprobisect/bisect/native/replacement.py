"""How much of a file must take the wheel's place for a change to have its effect, and no more than that."""

import re
from collections.abc import Collection
from functools import cached_property

from msgspec import Struct

from reprobisect.bisect.native.listing import Listing, Scope, Symbol

_RUNS_ON_LOADING = re.compile(r"_GLOBAL__sub_I|__static_initialization_and|TORCH_LIBRARY(?:_IMPL|_FRAGMENT)?_init")
_OF_A_LAMBDA = re.compile(r"Ul\w*?E\d*_")
_INSIDE_A_FUNCTION = ("_ZZ", "_ZGVZ")


class Replacement(Struct, frozen=True, dict=True):
    listing: Listing
    changed: Collection[str]

    @cached_property
    def symbols(self) -> set[str]:
        """What has changed and all that leads to it, since the wheel's callers may have inlined the old code.

        The graft has its own copy of a variable that is private to the file. So whatever else uses one comes along.
        """
        replaced = self.listing.users_of(self.changed)
        while shared := set(filter(self._is_private_state, self._used_by(replaced))) - replaced:
            replaced |= self.listing.users_of(shared)
        return replaced

    @cached_property
    def entries(self) -> set[str]:
        """The functions among them that code outside the graft may call.

        A change may give the names of lambdas to others, so one only counts if no named function leads to it.
        """
        listing = self.listing
        functions = (name for name in self.symbols if listing.symbols[name].is_function and not runs_on_loading(name))
        open_ = {
            name for name in functions if listing.symbols[name].scope is not Scope.FILE or name in listing.pointed_to
        }
        named = {name for name in open_ if not _OF_A_LAMBDA.search(name)}
        return named | (open_ - listing.used_by(named))

    @cached_property
    def tables(self) -> set[str]:
        """The variables among them whose value other files read, such as a kernel's place in its `DispatchStub`.

        One that can be written only counts if it is a single value. A larger one holds what has happened since loading.
        """
        symbols = ((name, self.listing.symbols[name]) for name in self.symbols if not name.startswith("_ZT"))
        return {
            name
            for name, symbol in symbols
            if symbol.scope is Scope.GLOBAL and not symbol.is_function and not _holds_state(symbol)
        }

    @cached_property
    def used(self) -> set[str]:
        """All that the graft's own code may come to."""
        return self._used_by(self.symbols)

    @property
    def needs_initializers(self) -> bool:
        """Whether it uses a variable that only gets its value when the file is loaded."""
        variables = filter(self._is_private_state, self.used)
        return any(runs_on_loading(user) for name in variables for user in self.listing.direct_users_of(name))

    def _used_by(self, replaced: set[str]) -> set[str]:
        def is_the_grafts(name: str) -> bool:
            symbol = self.listing.symbols.get(name)
            return name in replaced or (symbol is not None and symbol.scope is not Scope.GLOBAL)

        functions = (name for name in replaced if self.listing.symbols[name].is_function)
        return self.listing.used_by((name for name in functions if not runs_on_loading(name)), is_the_grafts)

    def _is_private_state(self, name: str) -> bool:
        symbol = self.listing.symbols.get(name)
        is_private = symbol is not None and symbol.is_writable and symbol.scope is Scope.FILE
        return is_private and not name.startswith(_INSIDE_A_FUNCTION)


def _holds_state(symbol: Symbol) -> bool:
    return symbol.starts_as_zero or (symbol.is_writable and len(symbol.lines) > 1)


def runs_on_loading(name: str) -> bool:
    return _RUNS_ON_LOADING.search(name) is not None


def showing(changed: Collection[str], old: Listing, new: Listing) -> set[str]:
    """The functions whose call shows that a change has had its effect: itself, or the nearest that use its data.

    Code that is new, and that only this file can call, needs no watching: something that has changed calls it.
    """
    exported = [name for name in changed if name in new.symbols and new.symbols[name].scope is Scope.GLOBAL]
    tables = [name for name in exported if not new.symbols[name].is_function]
    in_both = (name for name in changed if name in old.symbols and name in new.symbols)
    pending = [*in_both, *exported, *new.used_by(tables, follows=tables.__contains__)]
    found, seen = set(), set(pending)
    while pending:
        name = pending.pop()
        if name in new.symbols and not new.symbols[name].is_function:
            pending += new.direct_users_of(name) - seen
            seen |= new.direct_users_of(name)
        elif name in new.symbols and not runs_on_loading(name):
            found.add(name)
    return found
