"""The tests in ../../tests run this file with the Python into which they have installed the wheel."""

import gc
import os
import pickle
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from unittest import mock

import ownerdb

unix = unittest.skipIf(sys.platform == "win32", "needs signals and fork")

PRELUDE = """
import os, signal, sqlite3, sys, time, ownerdb
path = sys.argv[1]
def write(db): db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t(x)"); return db
def stay(): print(os.getpid(), flush=True); sys.stdin.read()
"""


class Test(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="ownerdb-python-", ignore_cleanup_errors=True)
        self.addCleanup(folder.cleanup)
        self.dir = Path(folder.name).resolve()
        self.path = self.dir / "a.db"

    def python(self, *args, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        child = subprocess.Popen([sys.executable, *args], text=True, **pipes, **options)
        self.addCleanup(child.__exit__, None, None, None)
        self.addCleanup(child.kill)
        return child

    def start(self, body, **options):
        return self.python("-c", PRELUDE + body, self.path, **options)

    def owners(self):
        return [holder for database in ownerdb.status(self.dir)["databases"] for holder in database["owners"]]

    def assert_swept(self):
        self.assertEqual([database["action"] for database in ownerdb.gc(self.dir)["databases"]], ["removed"])
        self.assertEqual(os.listdir(self.dir), [])

    def until(self, happened):
        deadline = time.monotonic() + 60
        while not happened():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def test_a_drain_asks_each_time_and_gets_the_database(self):
        db = ownerdb.connect(self.path, check_same_thread=False)
        db.execute("CREATE TABLE t(x)")
        asked = []
        db.claim.on("asked", lambda: asked.append(True))
        while not asked:
            with self.assertRaises(ownerdb.NotFreeError):
                ownerdb.uninstall(self.path, drain=True, wait=0.3)
        db.claim.on("asked", db.close)
        time.sleep(0.2)  # for the helper to see that the first drain has ended
        ownerdb.uninstall(self.path, drain=True, wait=60)
        self.assertEqual(os.listdir(self.dir), [])

    def test_trash_and_the_options_of_status(self):
        ownerdb.connect(self.path, label="web", lifetime="ephemeral").execute("CREATE TABLE t(x)").connection.close()
        [moved] = ownerdb.gc(self.dir, trash=self.dir / "trash")["databases"]
        self.assertEqual((moved["action"], moved["last_owner"]["label"]), ("moved", "web"))
        [listed] = ownerdb.status(self.dir, sort="size", state=["free"])["databases"]
        self.assertEqual((listed["path"], listed["in_trash"]), (moved["to"], True))

    def test_a_claim_names_this_process_and_holds_until_released(self):
        with ownerdb.own(self.path, label="wéb", lifetime="ephemeral") as claim:
            self.assertFalse(self.path.exists())
            sqlite3.connect(self.path).execute("CREATE TABLE t(x)").connection.close()
            [holder] = self.owners()
            self.assertEqual((holder["pid"], holder["label"], holder["role"]), (os.getpid(), "wéb", "owner"))
            self.assertIn("python", holder["program"].lower())
            self.assertEqual(ownerdb.gc(self.dir)["bytes_freed"], 0)
            self.assertEqual(ownerdb.check([self.path])["state"], "in-use")
        claim.release()
        self.assertRaisesRegex(ownerdb.OwnerdbError, "released", claim.ready)
        self.assert_swept()

    def test_a_connection_owns_until_it_is_closed_or_collected(self):
        class Custom(sqlite3.Connection):
            pass

        for name, options in [(self.path, {"factory": Custom}), (self.path.as_uri() + "?mode=rwc", {"uri": True})]:
            db = ownerdb.connect(name, lifetime="ephemeral", isolation_level=None, **options)
            self.assertIsInstance(db, options.get("factory", sqlite3.Connection))
            db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t(x)")
            self.assertEqual([holder["role"] for holder in self.owners()], ["owner"])
            if "factory" in options:
                db.close()
            del db
            gc.collect()  # from Python 3.11, a connection is part of a cycle
            ownerdb.check(self.dir, wait=60)
            self.assert_swept()
        ownerdb.connect(":memory:").close()
        self.assertFalse(os.path.exists(":memory:-owner"))

    def test_close_ends_half_read_cursors_before_the_claim(self):
        for make_cursor in [lambda db: db, lambda db: db.cursor()]:
            db = ownerdb.connect(self.path, lifetime="ephemeral")
            db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t(x); INSERT INTO t VALUES (1), (2), (3)")
            cursor = make_cursor(db).execute("SELECT x FROM t WHERE x > ?", [0])
            self.assertEqual(cursor.fetchone(), (1,))
            db.close()
            db.close()
            self.assert_swept()

    def test_a_connection_that_another_thread_collects_is_released(self):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(ownerdb.connect, self.path, lifetime="ephemeral").result()
        gc.collect()
        self.assertEqual(ownerdb.check(self.dir, wait=20)["state"], "free")
        self.assert_swept()

    def test_a_uri_names_the_same_file_to_the_claim_and_to_sqlite(self):
        with mock.patch("sqlite3.connect", wraps=sqlite3.connect) as connect:
            ownerdb.connect(self.path.as_uri()).close()
        self.assertTrue(connect.call_args.kwargs["uri"])  # without it, each build of SQLite decides for itself

    def test_calls_while_the_interpreter_ends_do_not_hang(self):
        child = self.start("""
class Late:
    def __del__(self, own=ownerdb.own, path=path, claim=ownerdb.own(path), write=os.write):
        claim.ready()
        try: own(path)
        except Exception as error: write(1, type(error).__name__.encode())
late = Late()""")
        self.assertEqual(child.communicate(timeout=20), ("OwnerdbError", ""))

    def test_a_release_on_the_thread_that_reads_answers_does_not_hang(self):
        # The collector runs an object's __del__ on whichever thread allocates.
        child = self.start("""
import json
claim, loads = ownerdb.own(path), json.loads
json.loads = lambda line: claim.release() or loads(line)
ownerdb.own(path).release()""")
        self.assertEqual(child.communicate(timeout=20), ("", ""))

    def test_a_connection_that_fails_leaves_no_claim(self):
        self.assertRaises(TypeError, ownerdb.connect, self.path, lifetim="14d")
        self.assertEqual(self.owners(), [])

    def test_ephemeral_holds_however_the_owner_ends(self):
        for opening in [
            "db = write(ownerdb.connect(path, lifetime='ephemeral'))",
            "ownerdb.own(path, lifetime='ephemeral'); db = write(sqlite3.connect(path))",
        ]:
            for ending in ["", "raise KeyError", "os._exit(0)", "os.kill(os.getpid(), 9)"]:
                with self.subTest(opening=opening, ending=ending):
                    child = self.start(f"{opening}\n{ending}")
                    child.wait()
                    self.assert_swept()
                    self.assertNotIn("ownerdb", child.stderr.read())

    @unittest.skipUnless(sys.platform == "linux", "other systems refuse such names")
    def test_a_name_that_is_not_utf8(self):
        with ownerdb.own(bytes(self.dir) + b"/\xff.db"):
            self.assertEqual(os.listdir(bytes(self.dir)), [b"\xff.db-owner"])

    @unix
    def test_a_forked_child_neither_keeps_nor_ends_its_parents_claim(self):
        parent = self.start("""
claim = ownerdb.own(path, label="parent")
if os.fork() == 0:
    claim.release()
    ownerdb.own(path, label="child")
    stay()
    os._exit(0)
time.sleep(600)""")
        child = int(parent.stdout.readline())
        self.assertEqual({h["label"]: h["pid"] for h in self.owners()}, {"parent": parent.pid, "child": child})
        parent.kill()
        parent.wait()
        self.assertEqual([holder["label"] for holder in self.owners()], ["child"])
        parent.stdin.close()
        self.assertEqual(ownerdb.check(self.dir, wait=60)["state"], "free")

    @unix
    def test_ctrl_c_to_the_group_leaves_the_claim(self):
        body = "ownerdb.own(path); signal.signal(signal.SIGINT, lambda *_: os.write(1, b'caught\\n')); stay()"
        child = self.start(body, start_new_session=True)
        child.stdout.readline()
        os.killpg(child.pid, signal.SIGINT)
        self.assertEqual(child.stdout.readline(), "caught\n")
        self.assertEqual([holder["pid"] for holder in self.owners()], [child.pid])
        self.assertEqual(child.communicate(), ("", ""))

    def test_threads_share_the_helper(self):
        with ThreadPoolExecutor(8) as pool:
            claims = list(pool.map(ownerdb.own, [self.dir / f"{i}.db" for i in range(100)]))
            self.assertEqual(len(self.owners()), 100)
            list(pool.map(ownerdb.Claim.release, claims))
        self.assertEqual(self.owners(), [])

    def test_errors_name_the_holder(self):
        child = self.start("db = write(ownerdb.connect(path, label='first', singleton=True)); stay()")
        pid = int(child.stdout.readline())
        with self.assertRaisesRegex(ownerdb.SingletonError, r"^\S.*first \(pid") as caught:
            ownerdb.connect(self.path, singleton=True)
        copy = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((copy.path, copy.holder["pid"]), (str(self.path), pid))
        with self.assertRaises(ownerdb.NotFreeError) as caught:
            ownerdb.uninstall(self.dir)
        self.assertEqual([holder["pid"] for holder in caught.exception.holders], [pid])
        child.communicate()
        ownerdb.uninstall(self.dir)
        self.assertFalse(self.dir.exists())

    def test_a_fence_is_named(self):
        stay = [sys.executable, "-c", "print(flush=True); input()"]
        fence = self.python("-m", "ownerdb", "fence", self.dir, "--", *stay)
        fence.stdout.readline()
        with self.assertRaises(ownerdb.FencedError) as caught:
            ownerdb.own(self.path, wait=0)
        self.assertEqual(caught.exception.holder["role"], "fence")
        fence.communicate("\n")

    def test_bad_input_gives_one_clear_error(self):
        for call, path, options, message in [
            (ownerdb.own, self.path, {"lifetime": 14}, "lifetime.*no unit"),
            (ownerdb.own, self.path, {"ready_within": -1}, "ready_within.*negative"),
            (ownerdb.own, self.path, {"label": object()}, "label"),
            (ownerdb.connect, "~/a.db", {}, "home folder"),
            (ownerdb.own, None, {}, "not a path"),
            (ownerdb.gc, self.dir, {"older_than": 14}, "no unit"),
            (ownerdb.gc, [], {}, "needs"),
        ]:
            self.assertRaisesRegex(ownerdb.OptionError, message, call, path, **options)
        self.assertRaisesRegex(ownerdb.OwnerdbError, "a.db", ownerdb.gc, self.path)
        self.assertEqual(os.listdir(self.dir), [])

    def test_every_option_of_the_commands_is_one_that_the_binary_knows(self):
        values = {"wait": 0.01, "older_than": timedelta(days=1), "min_idle": "1m", "max_size": 10**9, "exclude": ["a"]}
        values |= {"sort": "size", "state": "free", "trash": self.dir / "trash"}
        for call in [ownerdb.status, ownerdb.check, ownerdb.gc, ownerdb.uninstall]:
            options = {name: values.get(name, True) for name in call.__kwdefaults__}
            self.assertEqual(call(self.dir, **options)["databases"], [])

    def test_a_missing_binary_and_a_helper_that_dies_at_once(self):
        for binary, error in [(self.dir / "nothing", "BinaryError"), (sys.executable, "HelperError")]:
            child = self.start("ownerdb.own(path)", env={**os.environ, "OWNERDB_BINARY": str(binary)})
            self.assertIn(error, child.communicate()[1].splitlines()[-1])
        with mock.patch.dict(os.environ, OWNERDB_BINARY=str(self.dir / "nothing")):
            self.assertRaisesRegex(ownerdb.BinaryError, "nothing", ownerdb.gc, self.dir)

    @unix
    def test_a_binary_that_is_another_program_is_named(self):
        child = self.start("ownerdb.own(path)", env={**os.environ, "OWNERDB_BINARY": "/bin/echo"})
        self.assertRegex(child.communicate(timeout=20)[1].splitlines()[-1], "BinaryError.*/bin/echo")

    def test_claims_are_taken_again_when_the_helper_dies_or_reported_as_lost(self):
        child = self.start("""
ownerdb.own(path, ready_within="1h").ready()
spoiled = ownerdb.own(path + ".gone")
os.mkdir(path + ".gone")
spoiled.on("lost", lambda: print(type(spoiled.lost).__name__, flush=True))
ownerdb._claim._client.helper._process.kill()
sys.stdin.read()""")
        self.assertEqual(child.stdout.readline(), "OwnerdbError\n")
        self.until(lambda: [holder["status"] for holder in self.owners()] == ["ready"])
        self.assertEqual(child.communicate()[1].count("died; taking its claims again"), 1)

    def test_a_program_that_is_never_ready_is_stopped(self):
        child = self.start("ownerdb.own(path, ready_within=0.1); stay()")
        self.assertIn("never reported readiness within 100ms", child.stderr.read())
        self.assertNotEqual(child.wait(), 0)
        self.assertEqual(ownerdb.check(self.dir)["state"], "free")

    @unix
    def test_a_parent_that_went_before_the_claim_is_missed(self):
        child = self.start("""
if os.fork(): sys.stdin.readline(); os._exit(0)
parent = os.getppid()
print(flush=True)
while os.getppid() == parent: time.sleep(0.01)
ownerdb.own(path, tied_to_parent=True)
time.sleep(60)""")
        child.stdout.readline()
        self.assertIn("the process that started it is gone", child.communicate("\n")[1])


if __name__ == "__main__":
    unittest.main()
