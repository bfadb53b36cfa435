"""A sqlite3 connection that owns its database."""

import contextlib
import sqlite3
import sys
import threading
import weakref
from typing import TYPE_CHECKING, Any

from ._claim import Claim, own
from ._input import Duration, Path, Timeout, path_text


class Connection(sqlite3.Connection):
    """A sqlite3.Connection that owns its database until it is closed."""

    claim: Claim

    def __init__(self, *args: Any, **options: Any) -> None:
        self.__cursors: weakref.WeakSet[sqlite3.Cursor] = weakref.WeakSet()
        super().__init__(*args, **options)

    if not TYPE_CHECKING:  # so that both keep the signatures that sqlite3 gives them

        def cursor(self, *args: object, **options: object) -> sqlite3.Cursor:
            self.__cursors.add(cursor := super().cursor(*args, **options))
            return cursor

        def execute(self, *args: object, **options: object) -> sqlite3.Cursor:
            self.__cursors.add(cursor := super().execute(*args, **options))
            return cursor

    def close(self) -> None:
        # SQLite keeps the file open, and puts off its last write, for as long as a cursor has rows left.
        for cursor in list(self.__cursors):
            with contextlib.suppress(sqlite3.ProgrammingError):
                cursor.close()
        super().close()  # first, because closing writes: it moves the WAL into the database
        self.claim.release()

    def __del__(self) -> None:
        if not hasattr(self, "claim"):
            return
        try:
            super().close()
        except sqlite3.ProgrammingError:
            # This thread may not close it, but sqlite3 does: in its own __del__ from 3.12, and before that just after.
            if finalize := getattr(super(), "__del__", None):
                finalize()
            if sys.version_info < (3, 12) and not sys.is_finalizing():
                later = threading.Timer(1, self.claim.release)
                later.daemon = True
                later.start()
                return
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
    if path_text(path).startswith("file:"):  # a URI to the claim, but otherwise not to every build of SQLite
        sqlite_options["uri"] = True
    claim = own(**options)
    try:
        connection: Connection = sqlite3.connect(path, factory=_owning(factory), **sqlite_options)
    except BaseException:
        claim.release()
        raise
    connection.claim = claim
    return connection
