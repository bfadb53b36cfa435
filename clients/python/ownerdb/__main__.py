"""The ownerdb command: starts the binary."""

import os
import signal
import subprocess
import sys

from ._binary import binary, cannot_start


def main() -> None:
    command = [binary(), *sys.argv[1:]]
    try:
        if sys.platform != "win32":
            os.execv(command[0], command)
        # Windows has no exec. Ctrl-C reaches the binary too, and it watches this process.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command, env={**os.environ, "OWNERDB_SCRIPT_PID": str(os.getpid())}))
    except OSError as cause:
        sys.exit(f"ownerdb: {cannot_start(cause)}")


if __name__ == "__main__":
    main()
