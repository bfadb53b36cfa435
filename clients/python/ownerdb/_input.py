"""Puts paths and options in the form that the binary reads. The binary judges their values."""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

from ._errors import OptionError

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Duration = str | timedelta
"""As in "90s", "14d" or "1d12h"."""
Timeout = Duration | float
"""A number is seconds."""

# The options for which a number means seconds. For the others it has no unit, and is refused:
# older_than=14 must not mean 14 seconds.
_TIMEOUTS = {"wait", "ready_within"}


def path_text(path: Path) -> str:
    if not isinstance(path, str | bytes | os.PathLike) or "\0" in os.fsdecode(path):
        raise OptionError(f"{path!r} is not a path")
    return os.fsdecode(path)


def option_items(options: Mapping[str, object]) -> Iterator[tuple[str, str | bool]]:
    """Yields the options that are set, with one item for each element of a list."""
    for name, given in options.items():
        for value in given if isinstance(given, Sequence) and not isinstance(given, str | bytes) else [given]:
            if isinstance(value, bool) or (isinstance(value, str) and "\0" not in value):
                yield name, value
            elif isinstance(value, timedelta):
                yield name, f"{value.total_seconds():f}s"
            elif isinstance(value, int | float):
                yield name, f"{value:f}s" if name in _TIMEOUTS else str(value)
            elif value is not None:
                raise OptionError(f"{name} cannot be {value!r}")
