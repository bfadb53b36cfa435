#!/usr/bin/env node
"use strict";
// The ownerdb command. npm can put only a script on the path without an install step, so this starts the binary.

const { spawn } = require("node:child_process");
const { binary, cannotStart } = require("./binary.js");

/** @param {unknown} error */
function fail(error) {
  console.error(`ownerdb: ${/** @type {Error} */ (error).message}`);
  process.exit(1);
}

/**
 * Runs the binary as a child, since Windows has no exec.
 * @param {string} file
 * @param {string[]} args
 */
function standIn(file, args) {
  // The binary watches this process, so as to end with it.
  const child = spawn(file, args, { stdio: "inherit", env: { ...process.env, OWNERDB_SCRIPT_PID: String(process.pid) } });
  process.on("SIGINT", () => undefined); // Ctrl-C reaches the binary too
  child.on("error", (cause) => { fail(cannotStart(file, cause)); });
  child.on("exit", (code) => { process.exitCode = code ?? 1; });
}

/**
 * Replaces this process with the binary.
 * @param {string} file
 * @param {string[]} args
 */
function become(file, args) {
  if (!process.execve) throw new Error("this needs Node 26.1 or later");
  try {
    process.execve(file, [file, ...args], process.env);
  } catch (cause) {
    throw cannotStart(file, cause);
  }
}

try {
  (process.platform === "win32" ? standIn : become)(binary(), process.argv.slice(2));
} catch (error) {
  fail(error);
}
