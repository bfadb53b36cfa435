"""A sqlite3 connection that owns its database."""

import contextlib
import sqlite3
from typing import Any

from ._claim import Claim, own
from ._input import Duration, Path, Timeout


class Connection(sqlite3.Connection):
    """A sqlite3.Connection that owns its database until it is closed."""

    claim: Claim

    def close(self) -> None:
        super().close()  # first, because closing writes: it moves the WAL into the database
        self.claim.release()

    def __del__(self) -> None:
        # On a thread that may not close the connection, the claim stays until the process ends.
        with contextlib.suppress(sqlite3.Error, AttributeError):
            super().close()
            self.claim._release(wait=False)


def _owning(factory: type[sqlite3.Connection]) -> type[Connection]:
    """Returns a class that is both the caller's and a Connection."""
    if factory is sqlite3.Connection:
        return Connection
    return factory if issubclass(factory, Connection) else type(factory.__name__, (Connection, factory), {})


def connect(
    path: Path,
    *,
    label: str | None = None,
    lifetime: Duration | None = None,
    singleton: bool = False,
    guest: bool = False,
    wait: Timeout | None = None,
    ready_within: Timeout | None = None,
    tied_to_parent: bool = False,
    factory: type[sqlite3.Connection] = sqlite3.Connection,
    **sqlite_options: Any,
) -> Connection:
    """Opens a database as its owner. It takes the options of `own`, and hands the others to sqlite3.connect."""
    options = dict(locals())
    del options["factory"], options["sqlite_options"]
    claim = own(**options)
    try:
        connection: Connection = sqlite3.connect(path, factory=_owning(factory), **sqlite_options)
    except BaseException:
        claim.release()
        raise
    connection.claim = claim
    return connection
