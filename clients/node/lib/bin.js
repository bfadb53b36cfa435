#!/usr/bin/env node
"use strict";
// The ownerdb command. npm can put only a script on the path without an install step, so this starts the binary.

const { spawn } = require("node:child_process");
const { accessSync, constants } = require("node:fs");
const os = require("node:os");
const { isatty } = require("node:tty");
const { binary, cannotStart } = require("./binary.js");

/** @param {unknown} error */
function fail(error) {
  console.error(`ownerdb: ${/** @type {Error} */ (error).message}`);
  process.exit(1);
}

/**
 * Runs the binary as a child, where Node cannot become it.
 * @param {string} file
 * @param {string[]} args
 */
function standIn(file, args) {
  // KILL cannot be passed on, so the binary watches this process.
  const child = spawn(file, args, { stdio: "inherit", env: { ...process.env, OWNERDB_SCRIPT_PID: String(process.pid) } });
  for (const signal of /** @type {const} */ (["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"])) {
    const fromKeyboard = (signal === "SIGINT" || signal === "SIGQUIT") && (isatty(0) || process.platform === "win32");
    process.on(signal, () => fromKeyboard || child.kill(signal)); // the terminal sends those to the child too
  }
  child.on("error", (cause) => { fail(cannotStart(file, cause)); });
  child.on("exit", (code, signal) => {
    process.exitCode = signal ? 128 + os.constants.signals[signal] : (code ?? 1);
    if (signal && signal !== "SIGUSR1") process.removeAllListeners(signal).kill(process.pid, signal);
  });
}

try {
  const file = binary();
  const args = process.argv.slice(2);
  const { execve } = /** @type {{ execve?: (file: string, args: string[], env: NodeJS.ProcessEnv) => never }} */ (process);
  if (execve && process.platform !== "win32") {
    accessSync(file, constants.X_OK); // a failed execve aborts Node
    execve(file, [file, ...args], process.env);
  }
  standIn(file, args);
} catch (error) {
  fail(error);
}
