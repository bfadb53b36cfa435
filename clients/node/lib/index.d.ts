/** A length of time as in "90s", "14d" or "1d12h". */
export type Duration = string;
/** A {@link Duration}, or a number of milliseconds. */
export type Timeout = Duration | number;
/** When gc may remove a database that nobody has open. A duration counts from its last use. */
export type Lifetime = "ephemeral" | "keep" | "none" | (Duration & {});
/** A path, or a file URL. */
export type Path = string | URL;
/** One or more databases, or folders to search. */
export type Paths = Path | readonly Path[];

export interface OwnOptions {
  /** Names the owner, in at most 128 bytes. The default is the name of the script. */
  label?: string | undefined;
  /** The default is "none": gc keeps the database unless it is given a limit. */
  lifetime?: Lifetime | undefined;
  /** Fail with a {@link SingletonError} while another singleton has the database. */
  singleton?: boolean | undefined;
  /** Protect the database, but change no lifetime and count as no use. */
  guest?: boolean | undefined;
  /** How long to wait for a fence. The default is 5 seconds. */
  wait?: Timeout | undefined;
  /** Stop this process unless it calls {@link Claim.ready} in this time: TERM, and KILL 5 seconds later. */
  readyWithin?: Timeout | undefined;
  /** Stop this process in the same way when the one that started it is gone. */
  tiedToParent?: boolean | undefined;
}

/** What a claim's listeners are called with. */
export interface ClaimEvents {
  /** The helper process died, and the claim could not be taken again. Without a listener this is a warning. */
  lost: [error: OwnerdbError];
  /** A drain is waiting for the database. To give way, close it and release the claim. */
  asked: [];
}

/** Symbol.asyncDispose, for programs that are compiled with a library that has it. */
type Disposing = SymbolConstructor extends { readonly asyncDispose: infer Key extends symbol }
  ? Record<Key, () => Promise<void>>
  : unknown;

/** Keeps cleanup away from one database until it is released or this process ends. */
export type Claim = Disposing & {
  /** Says that this process is serving, which ends the `readyWithin` deadline. */
  ready(): Promise<void>;
  /** Ends the claim. Close the database first. A second call does nothing. */
  release(): Promise<void>;
  on<Event extends keyof ClaimEvents>(event: Event, listener: (...args: ClaimEvents[Event]) => void): unknown;
};

/** Claims a database, which need not exist yet. Open it afterwards, with any SQLite binding. */
export function own(path: Path, options?: OwnOptions): Promise<Claim>;

export interface CommonOptions {
  /** Take locks and a process scan as enough on shared file systems and for other users' files. */
  trustLocks?: boolean | undefined;
}

export interface StatusOptions extends CommonOptions {
  /** Largest first, longest idle first, or by path, which is the default. */
  sort?: "size" | "idle" | "path" | undefined;
  /** List only the databases in these states. */
  state?: State | readonly State[] | undefined;
}

export interface CheckOptions extends CommonOptions {
  /** How long to wait for databases that are in use. */
  wait?: Timeout | undefined;
  /** Pass over a path that does not exist. */
  missingOk?: boolean | undefined;
}

export interface GCOptions extends CommonOptions {
  /** Remove what has been idle this long. */
  olderThan?: Duration | undefined;
  /** Remove the longest idle until the rest fit: bytes, or as in "500MB". */
  maxSize?: string | number | undefined;
  /** What `maxSize` spares, because it was used this recently. The default is "10m". */
  minIdle?: Duration | undefined;
  /** Let the limits remove databases whose lifetime has not ended. "keep" always stays. */
  ignoreLifetimes?: boolean | undefined;
  /** Let the limits remove databases that nobody has ever owned. */
  unmanaged?: boolean | undefined;
  /** Leave out databases and folders that match these globs. */
  exclude?: string | readonly string[] | undefined;
  /** Move databases to this folder for 7 days, instead of removing them. */
  trash?: string | undefined;
  /** Pass over a path that does not exist. */
  missingOk?: boolean | undefined;
  /** Only say what would be removed. */
  dryRun?: boolean | undefined;
}

export interface UninstallOptions extends CheckOptions {
  /** While waiting, make new owners wait and ask the present ones to leave. Without `wait`, it waits 4 seconds. */
  drain?: boolean | undefined;
  /** Only say what would be removed. */
  dryRun?: boolean | undefined;
}

/** Says who holds each database, and what gc would do with it. */
export function status(paths: Paths, options?: StatusOptions): Promise<Report & { state: State; bytes_total: number }>;
/** Says whether anyone has the databases open: see the report's `state`. */
export function check(paths: Paths, options?: CheckOptions): Promise<Report & { state: State }>;
/** Removes the databases that nobody has open and whose lifetime has ended. */
export function gc(paths: Paths, options?: GCOptions): Promise<Report & { bytes_freed: number }>;
/** Removes every database without asking, or fails with a {@link NotFreeError} and removes none. */
export function uninstall(paths: Paths, options?: UninstallOptions): Promise<Report & { bytes_freed: number }>;

export type State = "in-use" | "free" | "unknown";

/** A live process that holds a database. */
export interface Holder {
  /** 0 if the process could not be named. */
  pid: number;
  label: string;
  connections: number;
  role: "owner" | "guest" | "run" | "fence" | "gc" | "other";
  status?: "starting" | "ready" | "orphaned";
  singleton?: boolean;
  program?: string;
  uid: number;
  user?: string;
  host?: string;
  other_namespace?: boolean;
  since?: string;
}

export interface Database {
  path: string;
  /** The path's bytes, if they are not UTF-8. */
  path_base64?: string;
  state: State;
  managed: boolean;
  lifetime: string;
  lifetime_set_by?: string;
  lifetime_set_by_hand?: boolean;
  lifetime_lapsed?: string;
  bytes: number;
  last_used?: string;
  action: "kept" | "removed" | "would-remove" | "moved" | "failed";
  cause: string;
  reason: string;
  needs_trust?: boolean;
  due: boolean;
  owners: Holder[];
  /** The owner that left last. Only its label may be known. */
  last_owner?: Holder;
  crashed?: boolean;
  /** The size of a leftover WAL or journal. */
  log_bytes?: number;
  bytes_shrunk?: number;
  in_trash?: boolean;
  /** Where in the trash it goes. */
  to?: string;
  to_base64?: string;
}

/** What the command prints with --json. */
export interface Report {
  databases: Database[];
  state?: State;
  bytes_freed?: number;
  bytes_total?: number;
  bytes_over_limit?: number;
  lone_sidecars?: Database[];
  unreadable?: { path: string; path_base64?: string; reason: string }[];
  other_filesystems?: string[];
  other_filesystems_base64?: string[];
  removed_folders?: string[];
  removed_folders_base64?: string[];
  left?: string[];
  left_base64?: string[];
}

/** Every error of this package is one of these. */
export class OwnerdbError extends Error {
  /** What a command had found or done when it failed. */
  readonly report?: Report | undefined;
}
/** An option or a path is not valid. Nothing was done. */
export class OptionError extends OwnerdbError {}
/** The ownerdb binary is missing, or cannot be started. */
export class BinaryError extends OwnerdbError {}
/** The helper process that holds the claims died before it answered. */
export class HelperError extends OwnerdbError {}
/** Another process stands in the way of a claim. */
export class HeldError extends OwnerdbError {
  readonly path: string;
  readonly holder: Holder;
}
/** Another singleton has the database. */
export class SingletonError extends HeldError {}
/** Cleanup held the database for longer than `wait`. */
export class FencedError extends HeldError {}
/** A database is in use, or ownerdb cannot tell, so nothing was removed. */
export class NotFreeError extends OwnerdbError {
  readonly report: Report;
  /** The holders of all the databases. */
  readonly holders: Holder[];
}

export {};
