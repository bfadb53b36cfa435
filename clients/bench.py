"""The Python side of the benchmarks' section "clients". It talks as bench.mjs does."""

import subprocess
import sys
import time

import ownerdb


def own() -> ownerdb.Claim:
    return ownerdb.own(sys.argv[1], label="web", lifetime="14d")


work = {
    "own": lambda: own().release(),
    "hold": own,
    "true": lambda: subprocess.call(["true"]),
    "python": lambda: subprocess.call([sys.executable, "-c", ""]),
}

for line in sys.stdin:
    name, times = line.split()
    before = time.perf_counter_ns()
    for _ in range(int(times)):
        work[name]()
    print(time.perf_counter_ns() - before, flush=True)
