"""Each function here runs the command of the same name, and returns its JSON."""

import json
import os
import subprocess
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from ._binary import binary, cannot_start
from ._errors import NotFreeError, OptionError, OwnerdbError
from ._input import Duration, Path, Timeout, option_items, path_text
from ._report import Report, State

Paths = Path | Iterable[Path]

_USAGE, _IN_USE, _UNKNOWN = 2, 3, 4


def status(
    paths: Paths,
    *,
    sort: Literal["size", "idle", "path"] | None = None,
    state: State | Sequence[State] = (),
    trust_locks: bool = False,
) -> Report:
    """Says who holds each database, and what gc would do with it."""
    return _run(["status"], [], **locals())


def check(
    paths: Paths,
    *,
    wait: Timeout | None = None,
    missing_ok: bool = False,
    trust_locks: bool = False,
) -> Report:
    """Says whether anyone has the databases open: see the report's "state"."""
    return _run(["check"], [_IN_USE, _UNKNOWN], **locals())


def gc(
    paths: Paths,
    *,
    older_than: Duration | None = None,
    max_size: str | int | None = None,
    min_idle: Duration | None = None,
    ignore_lifetimes: bool = False,
    unmanaged: bool = False,
    exclude: str | Sequence[str] = (),
    trash: Path | None = None,
    missing_ok: bool = False,
    dry_run: bool = False,
    trust_locks: bool = False,
) -> Report:
    """Removes the databases that nobody has open and whose lifetime has ended."""
    trash = None if trash is None else path_text(trash)
    return _run(["gc", "--yes"], [_UNKNOWN], **locals())


def uninstall(
    paths: Paths,
    *,
    wait: Timeout | None = None,
    drain: bool = False,
    missing_ok: bool = False,
    dry_run: bool = False,
    trust_locks: bool = False,
) -> Report:
    """Removes every database without asking, or raises NotFreeError and removes none."""
    return _run(["uninstall", "--yes"], [], **locals())


def _run(command: list[str], answers: list[int], paths: Any, **options: object) -> Report:
    """Runs a command with a flag for each option. `answers` are the exit codes, beside 0, that are no failure."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in option_items(options) if value is not False]
    several = isinstance(paths, Iterable) and not isinstance(paths, str | bytes | os.PathLike)
    args = [binary(), *command, *flags, "--json", "--", *map(path_text, paths if several else [paths])]
    try:
        done = subprocess.run(args, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as cause:
        raise cannot_start(cause) from None
    code = done.returncode
    # A command that was killed may have printed half a document.
    report: Report | None = json.loads(done.stdout) if code >= 0 and done.stdout.startswith(b"{") else None
    if report and (code == 0 or code in answers):
        return report
    message = done.stderr.decode(errors="replace").removeprefix("ownerdb: ").partition("\nRun '")[0].strip()
    if report and code in (_IN_USE, _UNKNOWN):
        raise NotFreeError(message, report)
    error = (OptionError if code == _USAGE else OwnerdbError)(message or f"ownerdb {command[0]} ended with {code}")
    error.report = report
    raise error
