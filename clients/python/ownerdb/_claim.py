"""Claims, and the one helper process that holds them."""

import base64
import itertools
import logging
import os
import queue
import sys
import threading
from collections.abc import Callable
from typing import Literal, final

from ._errors import HelperError, OwnerdbError
from ._helper import Helper
from ._input import Duration, Path, Timeout, option_items, path_text

Event = Literal["lost", "asked"]

_log = logging.getLogger("ownerdb")
_numbers = itertools.count(1)


class _Client:
    """This process's side of the helper. A forked child starts afresh with one of its own."""

    def __init__(self) -> None:
        self.parent = os.getppid()  # read now, so that a parent that dies before the first claim is still missed
        self.lock = threading.RLock()  # reentrant, because a connection may be collected, and release, at any time
        self.helper: Helper | None = None
        self.held: dict[int, Claim] = {}  # granted, and not yet released

    def running_helper(self) -> Helper:
        self.helper = self.helper or Helper(self.parent, self.on_event, self.on_death)
        return self.helper

    def on_event(self, number: int, event: str) -> None:
        if event == "exit":  # this is the first process of a container, which the helper cannot kill
            os._exit(137)
        if claim := self.held.get(number):
            claim._emit(event)

    def on_death(self, death: OwnerdbError) -> None:
        with self.lock:
            self.helper = None
            # A claim that this helper was to take again is lost, so a binary that always dies is not started for ever.
            claims = [claim for claim in list(self.held.values()) if not claim._retaking]
            for claim in claims:
                claim._take_again()
        if claims:
            _log.warning("%s; taking its claims again", death)


_client = _Client()


def _after_fork() -> None:
    global _client
    if _client.helper:
        _client.helper.disown()
    _client = _Client()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


@final
class Claim:
    """Keeps cleanup away from one database until it is released or this process ends. See `own`."""

    lost: OwnerdbError | None = None
    """Why the claim could not be taken again after the helper process died."""

    def __init__(self, target: dict[str, object]) -> None:
        self._number = next(_numbers)
        self._target = target
        self._ready = self._retaking = False
        self._listeners: list[tuple[str, Callable[[], object]]] = []

    def ready(self) -> None:
        """Says that this process is serving, which ends the `ready_within` deadline."""
        if self._number not in _client.held:
            raise self.lost or OwnerdbError("the claim has been released, or belongs to the process that forked this")
        self._ready = True
        self._tell("ready")

    def release(self) -> None:
        """Ends the claim. Close the database first. A second call does nothing."""
        self._release(wait=True)

    def on(self, event: Event, listener: Callable[[], object]) -> None:
        """Calls the listener, on a new thread, when the event happens.

        "asked" says that a drain is waiting for the database: to give way, close it and release the claim.
        """
        self._listeners.append((event, listener))
        if event == "asked" and self._number in _client.held:  # the helper looks out for a drain only on request
            self._tell("listen")

    def __enter__(self) -> "Claim":
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def _request(self) -> dict[str, object]:
        listen = any(event == "asked" for event, _ in self._listeners)
        return {"op": "own", "claim": self._number, "ready": self._ready, "listen": listen, **self._target}

    def _take(self) -> None:
        if sys.is_finalizing():
            raise OwnerdbError("no claim can be taken while the interpreter ends")
        answers: queue.SimpleQueue[OwnerdbError | None] = queue.SimpleQueue()

        def on_answer(error: OwnerdbError | None) -> None:
            if error is None:  # here, so that a death straight after the answer finds the claim
                _client.held[self._number] = self
            answers.put(error)

        with _client.lock:
            _client.running_helper().send(self._request(), on_answer)
        try:
            error = answers.get()
        except BaseException:  # such as Ctrl-C while it waits for a fence
            self._tell("release")
            _client.held.pop(self._number, None)
            raise
        if error:
            raise error

    def _take_again(self) -> None:
        self._retaking = True
        try:
            _client.running_helper().send(self._request(), self._taken_again)
        except OwnerdbError as error:
            self._taken_again(error)

    def _taken_again(self, error: OwnerdbError | None) -> None:
        self._retaking = False
        if error and self._number in _client.held:
            self.lost = error
            _client.held.pop(self._number, None)
            _log.warning("a claim is lost: %s", error)
            self._emit("lost")

    def _emit(self, event: str) -> None:
        for wanted, listener in self._listeners:
            if wanted == event:
                threading.Thread(target=listener).start()

    def _release(self, *, wait: bool) -> None:
        # While the interpreter ends, the helper is left to release when the process has gone.
        if not sys.is_finalizing() and _client.held.pop(self._number, None) is not None:
            self._tell("release", wait=wait)

    def _tell(self, op: Literal["ready", "listen", "release"], *, wait: bool = True) -> None:
        answers: queue.SimpleQueue[OwnerdbError | None] = queue.SimpleQueue()
        with _client.lock:
            if not _client.helper:
                return
            _client.helper.send({"op": op, "claim": self._number}, answers.put)
            wait = wait and _client.helper.can_answer()
        # A helper's death is no failure here: it has ended the claim, and the next one is told that it is ready.
        if wait and (error := answers.get()) and not isinstance(error, HelperError):
            raise error


def own(
    path: Path,
    *,
    label: str | None = None,
    lifetime: Duration | None = None,
    singleton: bool = False,
    guest: bool = False,
    wait: Timeout | None = None,
    ready_within: Timeout | None = None,
    tied_to_parent: bool = False,
) -> Claim:
    """Claims a database, which need not exist yet. Open it afterwards, with any SQLite binding.

    Args:
        label: Names the owner, in at most 128 bytes. The default is the name of the script.
        lifetime: When gc may remove the database once nobody has it open: "ephemeral", an idle time such as "14d",
            "keep", or "none", which is the default.
        singleton: Raise SingletonError while another singleton has the database.
        guest: Protect the database, but change no lifetime and count as no use.
        wait: How long to wait for a fence. The default is 5 seconds.
        ready_within: Stop this process unless it calls Claim.ready in this time: TERM, and KILL 5 seconds later.
        tied_to_parent: Stop this process in the same way when the one that started it is gone.
    """
    options = dict(locals())
    text = path_text(options.pop("path"))
    claim = Claim(
        {
            "path": _encode(text),
            "dir": "" if os.path.isabs(text) else _encode(os.getcwd()),
            "options": dict(option_items(options)),
        }
    )
    claim._take()
    return claim


def _encode(path: str) -> str:
    return base64.b64encode(os.fsencode(path)).decode()
