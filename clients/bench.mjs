// The Node side of the benchmarks' section "clients". Each line of input names some work and how often to do it.
// Each line of output is the nanoseconds that it took.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import lockfile from "proper-lockfile";
import { own } from "./node/lib/index.mjs";

const path = process.argv[2];
const options = { label: "web", lifetime: "14d" };
const start = (program, ...args) => once(spawn(program, args), "exit");
const all = [];
const work = {
  own: async () => (await own(path, options)).release(),
  lockfile: async () => (await lockfile.lock(path))(),
  hold: () => own(path, options),
  many: (i) => all.push(own(`${path}.${i}`, options)),
  true: () => start("true"),
  node: () => start(process.execPath, "-e", ""),
};

for await (const line of createInterface(process.stdin)) {
  const [name, times] = line.split(" ");
  const before = process.hrtime.bigint();
  for (let i = 0; i < Number(times); i++) await work[name](i);
  if (all.length > 0) await Promise.all(all);
  console.log(String(process.hrtime.bigint() - before));
}
