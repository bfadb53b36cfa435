"""What the command prints with --json. Each type has a base with the keys that are always there."""

from typing import Literal, TypedDict

State = Literal["in-use", "free", "unknown"]


class _Holder(TypedDict):
    pid: int
    label: str
    connections: int
    role: Literal["owner", "guest", "run", "fence", "gc", "other"]
    uid: int


class Holder(_Holder, total=False):
    """A live process that holds a database. Its pid is 0 if it could not be named."""

    status: Literal["starting", "ready", "orphaned"]
    singleton: bool
    program: str
    user: str
    host: str
    other_namespace: bool
    since: str


class _Database(TypedDict):
    path: str
    state: State
    managed: bool
    lifetime: str
    bytes: int
    action: Literal["kept", "removed", "would-remove", "failed"]
    cause: str
    reason: str
    due: bool
    owners: list[Holder]


class Database(_Database, total=False):
    """One database, and the verdict on it."""

    last_used: str


class Problem(TypedDict):
    """A folder that could not be searched."""

    path: str
    reason: str


class _Report(TypedDict):
    databases: list[Database]


class Report(_Report, total=False):
    """The result of a command."""

    state: State
    bytes_freed: int
    unreadable: list[Problem]
    other_filesystems: list[str]
    removed_folders: list[str]
    left: list[str]
