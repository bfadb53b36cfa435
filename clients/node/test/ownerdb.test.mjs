// The tests in ../../tests copy this file beside the installed package, and run it there.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createRequire } from "node:module";
import os from "node:os";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";
import Database from "better-sqlite3";
import * as ownerdb from "ownerdb";

const { own, status, check, gc, uninstall } = ownerdb;
const require = createRequire(import.meta.url);
const unix = { skip: process.platform === "win32" && "needs signals" };
const bin = join(require.resolve("ownerdb"), "../bin.js");

function folder(t) {
  const dir = fs.realpathSync.native(fs.mkdtempSync(join(os.tmpdir(), "ownerdb-node-")));
  t.after(() => fs.rmSync(dir, { recursive: true, force: true, maxRetries: 10 }));
  return [dir, join(dir, "a.db")];
}

function start(t, args, options) {
  const child = spawn(process.execPath, args, options);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  child.line = async () => (await lines.next()).value;
  child.ended = once(child, "exit");
  child.said = child.stderr.toArray().then((chunks) => chunks.join(""));
  t.after(() => child.kill("SIGKILL"));
  return child;
}

/** The arguments of a program that has `ownerdb`, `path`, `write()` and `stay()`. */
const program = (path, body) => ["-e", `
  const ownerdb = require("ownerdb"), path = process.argv[1];
  const write = () => globalThis.db = require("better-sqlite3")(path).exec("PRAGMA journal_mode=WAL; CREATE TABLE t(x)");
  const stay = () => { setInterval(() => {}, 1000); console.log(process.pid); };
  (async () => { ${body} })()`, path];

const owners = async (path) => (await status(path)).databases.flatMap((database) => database.owners);
const write = (path) => new Database(path).exec("CREATE TABLE IF NOT EXISTS t(x); INSERT INTO t VALUES (1)").close();

async function until(happened) {
  for (const deadline = Date.now() + 60_000; !(await happened()); await sleep(10)) assert.ok(Date.now() < deadline);
}

test("import and require give the same things", () => {
  assert.deepEqual({ ...ownerdb }, { ...require("ownerdb") });
});

test("a drain asks the owner, which gives up one database and keeps the other", async (t) => {
  const [dir, path] = folder(t);
  const [claim, other] = await Promise.all([own(path), own(join(dir, "b.db"))]);
  write(path);
  claim.on("asked", () => claim.release());
  other.on("asked", () => other.release());
  await uninstall(path, { drain: true, wait: "1m" });
  assert.ok(!fs.existsSync(path));
  assert.equal((await status(dir, { state: "in-use", sort: "size" })).databases.length, 1);
  await other.release();
});

test("a claim names this process, and holds until it is released", async (t) => {
  const [dir] = folder(t);
  const path = join(dir, "new folder", "é.db");
  const claim = await own(pathToFileURL(path), { lifetime: "ephemeral" });
  assert.ok(!fs.existsSync(path));
  write(path);
  const [holder, ...others] = await owners(dir);
  assert.deepEqual(
    [holder.pid, holder.label, holder.role, basename(holder.program), others],
    [process.pid, basename(process.argv[1]), "owner", basename(process.execPath), []],
  );
  assert.equal((await gc(dir)).bytes_freed, 0);
  assert.equal((await check([path])).state, "in-use");
  await claim[Symbol.asyncDispose]();
  await claim.release();
  await assert.rejects(claim.ready(), /released/);
  assert.equal((await gc(dir)).databases[0].action, "removed");
});

test("a relative path starts from the folder that is current now", async (t) => {
  const [dir] = folder(t);
  const child = start(t, program(dir, `await ownerdb.own(":memory:"); process.chdir(path); await ownerdb.own("b.db"); stay()`));
  await child.line();
  assert.deepEqual(fs.readdirSync(dir), ["b.db-owner"]);
  child.kill();
  await child.ended;
});

for (const [name, ending] of Object.entries({ "runs out of work": "", "calls exit": "process.exit()", "throws": "throw 1", "is killed": "process.kill(process.pid, 'SIGKILL')" })) {
  test(`an ephemeral database goes after its owner ${name}`, async (t) => {
    const [dir, path] = folder(t);
    await start(t, program(path, `await ownerdb.own(path, { lifetime: "ephemeral" }); write(); ${ending}`)).ended;
    assert.equal((await gc(dir)).databases[0].action, "removed");
    assert.deepEqual(fs.readdirSync(dir), []);
  });
}

test("Ctrl-C to the group leaves the claim with a program that handles it", unix, async (t) => {
  const [, path] = folder(t);
  const child = start(t, program(path, `await ownerdb.own(path); process.on("SIGINT", () => console.log("caught")); stay()`), { detached: true });
  await child.line();
  process.kill(-child.pid, "SIGINT");
  assert.equal(await child.line(), "caught");
  assert.equal((await owners(join(path, "..")))[0].pid, child.pid);
  child.kill("SIGKILL");
  assert.equal(await child.said, "");
});

test("errors name the holder", async (t) => {
  const [dir, path] = folder(t);
  const child = start(t, program(path, `await ownerdb.own(path, { label: "first", singleton: true }); write(); stay()`));
  await child.line();
  await assert.rejects(own(path, { singleton: true }), (error) => {
    assert.deepEqual([error.constructor, error.path, error.holder.pid], [ownerdb.SingletonError, path, child.pid]);
    return /first \(pid/.test(error.message);
  });
  await assert.rejects(uninstall(dir), (error) => error instanceof ownerdb.NotFreeError && error.holders[0].pid === child.pid);
  child.kill("SIGKILL");
  await child.ended;
  await (await own(path, { singleton: true })).release();
  await uninstall(dir);
  assert.ok(!fs.existsSync(dir));
});

test("a claim that waits for a fence holds up no other", async (t) => {
  const [dir, path] = folder(t);
  const [, other] = folder(t);
  write(path);
  const fence = start(t, [bin, "fence", dir, "--", process.execPath, "-e", "console.log('in'); process.stdin.resume()"]);
  await fence.line();
  await assert.rejects(own(path, { wait: 0 }), (error) => error instanceof ownerdb.FencedError && error.holder.role === "fence");
  const waiting = own(path, { wait: "1m" });
  await (await own(other)).release();
  fence.stdin.end();
  await (await waiting).release();
});

test("bad input gives one clear error, and changes nothing", async (t) => {
  const [dir, path] = folder(t);
  for (const [call, message] of [
    [() => own(path, { lifeTim: "14d" }), /lifeTim.*unknown/],
    [() => own(path, { lifetime: 14 }), /lifetime.*no unit/],
    [() => own(path, { readyWithin: -1 }), /readyWithin.*negative/],
    [() => own(path, { singleton: "perhaps" }), /singleton/],
    [() => own(path, { label: "x".repeat(129) }), /label/],
    [() => own(path, "web"), /object/],
    [() => own(""), /empty/],
    [() => own(`${path}\n`), /white space/],
    [() => own(`file:${path}`), /URI/],
    [() => own(), /path/],
    [() => gc(dir, { olderThan: 14 }), /no unit/],
    [() => gc(dir, { olderThen: "14d" }), /older-then/],
    [() => gc([]), /needs/],
  ]) {
    await assert.rejects(call, { name: "OptionError", message });
  }
  await assert.rejects(gc("--help"), { name: "OwnerdbError", message: /--help/ });
  await assert.rejects(own(dir), { name: "OwnerdbError", message: /database/ });
  assert.deepEqual(fs.readdirSync(dir), []);
});

test("every option of the commands is one that the binary knows", async (t) => {
  const [dir] = folder(t);
  const common = { trustLocks: true, missingOk: true };
  await check(dir, { ...common, wait: 10 });
  await gc(dir, { ...common, olderThan: "1d", maxSize: 1e9, minIdle: "1m", ignoreLifetimes: true, unmanaged: true, exclude: ["a", "b"], dryRun: true });
  await uninstall(dir, { ...common, wait: "1s", dryRun: true });
  assert.ok(fs.existsSync(dir));
});

test("a missing binary and a helper that dies at once each give one error", async (t) => {
  const [dir, path] = folder(t);
  const body = `for (const call of [ownerdb.own, ownerdb.own, ownerdb.gc]) await call(path).catch((error) => console.log(error.name))`;
  for (const [binary, names] of [[join(dir, "nothing"), "BinaryError BinaryError BinaryError"], [process.execPath, "HelperError HelperError OwnerdbError"]]) {
    const child = start(t, program(path, body), { env: { ...process.env, OWNERDB_BINARY: binary } });
    assert.equal([await child.line(), await child.line(), await child.line()].join(" "), names);
    assert.deepEqual(await child.ended, [0, null]);
  }
});

test("a binary that is another program, or lies below a file, is named", unix, async (t) => {
  const [, path] = folder(t);
  for (const binary of ["/bin/echo", "/bin/echo/ownerdb"]) {
    const body = `await ownerdb.own(path).catch((error) => console.log(String(error)))`;
    const child = start(t, program(path, body), { env: { ...process.env, OWNERDB_BINARY: binary } });
    assert.match(await child.line(), /^BinaryError.*\/bin\/echo/);
  }
});

const withHelperPid = `const processes = require("node:child_process"), { spawn } = processes;
  processes.spawn = (...args) => globalThis.helper = spawn(...args);`;

test("claims are taken again when the helper dies, or reported as lost", async (t) => {
  const [dir, path] = folder(t);
  const [flag, source] = program(path, `
    await (await ownerdb.own(path, { readyWithin: "1h" })).ready();
    const spoiled = await ownerdb.own(path + ".gone");
    require("node:fs").mkdirSync(path + ".gone");
    spoiled.on("lost", (error) => console.log(error.name));
    stay();
    helper.kill("SIGKILL")`);
  const child = start(t, [flag, withHelperPid + source, path]);
  await child.line();
  assert.equal(await child.line(), "OwnerdbError");
  await until(async () => (await owners(dir)).some((holder) => holder.pid === child.pid && holder.status === "ready"));
  child.kill("SIGKILL");
  assert.equal((await child.said).match(/died; taking its claims again/g).length, 1);
});

test("a program that is never ready is stopped", async (t) => {
  const [dir, path] = folder(t);
  const child = start(t, program(path, `await ownerdb.own(path, { readyWithin: 100 }); stay()`));
  assert.match(await child.said, /never reported readiness within 100ms/);
  assert.notDeepEqual(await child.ended, [0, null]);
  assert.equal((await check(dir)).state, "free");
});

test("a tied program is stopped when its parent is gone", async (t) => {
  const [dir, path] = folder(t);
  const args = program(path, `await ownerdb.own(path, { tiedToParent: true }); stay()`);
  const parent = start(t, ["-e", `require("node:child_process").spawn(process.execPath, ${JSON.stringify(args)}, { stdio: ["ignore", 1, 2], detached: true })`]);
  await parent.line();
  parent.kill("SIGKILL");
  assert.match(await parent.said, /the process that started it is gone/);
  assert.equal((await check(dir)).state, "free");
});

test("kill ends the owner, even one with no connection that ignores TERM, and spares its helper", async (t) => {
  const [dir, path] = folder(t);
  const child = start(t, program(path, `await ownerdb.own(path, { lifetime: "ephemeral" }); write().close(); process.on("SIGTERM", () => {}); stay()`));
  await child.line();
  const { processes } = JSON.parse(execFileSync(process.execPath, [bin, "kill", dir, "--yes", "--grace=100ms", "--json"]));
  assert.deepEqual(processes.map((holder) => holder.pid), [child.pid]);
  await child.ended;
  assert.equal((await gc(dir)).databases[0].action, "removed");
});

test("a worker thread can own a database", async (t) => {
  const [, path] = folder(t);
  const body = `require("ownerdb").own(${JSON.stringify(path)}).then((claim) => claim.release())`;
  assert.deepEqual(await once(new Worker(body, { eval: true }), "exit"), [0]);
});

test("signals to the command reach the program behind run", unix, async (t) => {
  const [dir, path] = folder(t);
  const script = start(t, [bin, "run", path, "--", process.execPath, ...program(path, `process.on("SIGTERM", () => console.log("caught")); stay()`)]);
  await script.line();
  script.kill("SIGTERM");
  assert.equal(await script.line(), "caught");
  script.kill("SIGKILL");
  assert.equal(await script.line(), undefined); // the program has gone, and its output with it
  assert.equal((await check(dir)).state, "free");
});

test("the command fails on a Node that is too old to become the binary", unix, async (t) => {
  const script = start(t, ["--import", "data:text/javascript,delete process.execve", bin, "--version"]);
  assert.match(await script.said, /needs Node 26\.1/);
  assert.deepEqual(await script.ended, [1, null]);
});
