"""The errors. Each keeps its constructor's arguments in args, so that it can be pickled."""

from ._report import Holder, Report


class OwnerdbError(Exception):
    """Every error of this package is one of these."""

    report: Report | None = None
    """What a command had found or done when it failed."""

    def __str__(self) -> str:
        return str(self.args[0])


class OptionError(OwnerdbError, ValueError):
    """An option or a path is not valid. Nothing was done."""


class BinaryError(OwnerdbError):
    """The ownerdb binary is missing, or cannot be started."""


class HelperError(OwnerdbError):
    """The helper process that holds the claims died before it answered."""


class HeldError(OwnerdbError):
    """Another process stands in the way of a claim."""

    def __init__(self, message: str, path: str, holder: Holder) -> None:
        super().__init__(message, path, holder)
        self.path = path
        self.holder = holder


class SingletonError(HeldError):
    """Another singleton has the database."""


class FencedError(HeldError):
    """Cleanup held the database for longer than `wait`."""


class NotFreeError(OwnerdbError):
    """A database is in use, or ownerdb cannot tell, so nothing was removed."""

    report: Report

    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message, report)
        self.report = report
        self.holders = [holder for database in report["databases"] for holder in database["owners"]]
