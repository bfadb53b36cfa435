"""Where the ownerdb binary is."""

import os
import sys

from ._errors import BinaryError


def binary() -> str:
    name = "ownerdb.exe" if sys.platform == "win32" else "ownerdb"
    return os.environ.get("OWNERDB_BINARY") or os.path.join(os.path.dirname(__file__), "bin", name)


def cannot_start(cause: OSError) -> BinaryError:
    return BinaryError(
        f"cannot start the ownerdb binary {binary()}: {cause.strerror}; "
        "install the wheel for this platform, or set OWNERDB_BINARY to the binary's path"
    )
