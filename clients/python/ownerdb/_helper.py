"""The pipes to the helper process, which holds this process's claims. docs/clients.md has the messages."""

import contextlib
import io
import itertools
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from typing import TypedDict, cast

from ._binary import binary, cannot_start
from ._errors import BinaryError, FencedError, HelperError, OptionError, OwnerdbError, SingletonError
from ._report import Holder

OnAnswer = Callable[[OwnerdbError | None], object]


class _Refusal(TypedDict):
    kind: str
    message: str
    path: str
    holder: Holder


def _to_error(refusal: _Refusal) -> OwnerdbError:
    if held := {"singleton": SingletonError, "fenced": FencedError}.get(refusal["kind"]):
        return held(refusal["message"], refusal["path"], refusal["holder"])
    return (OptionError if refusal["kind"] == "option" else OwnerdbError)(refusal["message"])


class Helper:
    """A helper process. Answers, events and its death are reported on a thread of its own."""

    def __init__(
        self, parent: int, on_event: Callable[[int, str], None], on_death: Callable[[OwnerdbError], None]
    ) -> None:
        script = os.path.basename(sys.argv[0]) if sys.argv else ""
        if script == "__main__.py":
            script = os.path.basename(os.path.dirname(sys.argv[0]))
        # In a group of its own, it outlasts a signal to ours, and releases only after the last write.
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        try:
            self._process = subprocess.Popen(
                [binary(), "helper", str(os.getpid()), str(parent), "" if script.startswith("-") else script],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
                creationflags=flags,
            )
        except OSError as cause:
            raise cannot_start(cause) from None
        self._input = cast(io.FileIO, self._process.stdin)
        self._output = cast(io.FileIO, self._process.stdout)
        self._ids = itertools.count(1)
        self._waiting: dict[int, OnAnswer] = {}
        self._death: OwnerdbError | None = None
        self._reader = threading.Thread(target=self._read, args=(on_event, on_death), name="ownerdb", daemon=True)
        self._reader.start()

    def can_answer(self) -> bool:
        """Says whether the caller may wait for an answer. A __del__ can run at the very end, or on the reader."""
        return not sys.is_finalizing() and threading.get_ident() != self._reader.ident

    def send(self, request: Mapping[str, object], on_answer: OnAnswer) -> None:
        """Sends a request. Calls must not overlap."""
        number = next(self._ids)
        self._waiting[number] = on_answer
        line = json.dumps({"id": number, **request}).encode() + b"\n"
        with contextlib.suppress(OSError, ValueError):  # the output closes too, and that is handled
            while line:
                line = line[self._input.write(line) :]
        if self._death:
            self._answer(number, self._death)

    def disown(self) -> None:
        """Closes the pipes in a forked child, to which this helper does not belong."""
        self._input.close()
        self._output.close()
        self._process.returncode = 0  # so that nothing here waits for it

    def _answer(self, number: int, error: OwnerdbError | None) -> None:
        if on_answer := self._waiting.pop(number, None):
            on_answer(error)

    def _read_messages(self, on_event: Callable[[int, str], None]) -> None:
        # No buffered reader: its lock would stay held in a forked child, and at interpreter exit.
        rest = b""
        while data := self._output.read(1 << 16):
            *lines, rest = (rest + data).split(b"\n")
            for message in map(json.loads, lines):
                if "event" in message:
                    on_event(message.get("claim", 0), message["event"])
                else:
                    self._answer(message["id"], _to_error(message["error"]) if "error" in message else None)

    def _read(self, on_event: Callable[[int, str], None], on_death: Callable[[OwnerdbError], None]) -> None:
        death: OwnerdbError = HelperError(f"the ownerdb helper process (pid {self._process.pid}) died")
        try:
            self._read_messages(on_event)
        except ValueError:
            death = BinaryError(f"{binary()} does not answer as the ownerdb binary does")
            self._process.kill()
        self._process.wait()
        self._death = death
        on_death(death)
        for number in list(self._waiting):
            self._answer(number, death)
        self._input.close()
        self._output.close()
