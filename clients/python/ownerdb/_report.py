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
    action: Literal["kept", "removed", "would-remove", "moved", "failed"]
    cause: str
    reason: str
    due: bool
    owners: list[Holder]


class Database(_Database, total=False):
    """One database, and the verdict on it."""

    path_base64: str
    lifetime_set_by: str
    lifetime_set_by_hand: bool
    lifetime_lapsed: str
    last_used: str
    needs_trust: bool
    last_owner: Holder
    crashed: bool
    log_bytes: int
    bytes_shrunk: int
    in_trash: bool
    to: str
    to_base64: str


class _Problem(TypedDict):
    path: str
    reason: str


class Problem(_Problem, total=False):
    """A folder that could not be searched."""

    path_base64: str


class _Report(TypedDict):
    databases: list[Database]


class Report(_Report, total=False):
    """The result of a command."""

    state: State
    bytes_freed: int
    bytes_total: int
    bytes_over_limit: int
    lone_sidecars: list[Database]
    unreadable: list[Problem]
    other_filesystems: list[str]
    other_filesystems_base64: list[str]
    removed_folders: list[str]
    removed_folders_base64: list[str]
    left: list[str]
    left_base64: list[str]
