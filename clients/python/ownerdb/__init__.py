"""Own SQLite databases, so that cleanup never removes one that is open and a crash leaves no stale lock."""

from ._claim import Claim, own
from ._commands import check, gc, status, uninstall
from ._connect import Connection, connect
from ._errors import (
    BinaryError,
    FencedError,
    HeldError,
    HelperError,
    NotFreeError,
    OptionError,
    OwnerdbError,
    SingletonError,
)
from ._report import Database, Holder, Report

__all__ = [
    "BinaryError",
    "Claim",
    "Connection",
    "Database",
    "FencedError",
    "HeldError",
    "HelperError",
    "Holder",
    "NotFreeError",
    "OptionError",
    "OwnerdbError",
    "Report",
    "SingletonError",
    "check",
    "connect",
    "gc",
    "own",
    "status",
    "uninstall",
]
