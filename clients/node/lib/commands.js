"use strict";
// Each function here runs the command of the same name, and returns its JSON.

const { execFile } = require("node:child_process");
const { binary, cannotStart } = require("./binary.js");
const { NotFreeError, OptionError, OwnerdbError } = require("./errors.js");
const { optionEntries, pathText } = require("./input.js");

/** @import * as api from "ownerdb" */

const exit = { ok: 0, usage: 2, inUse: 3, unknown: 4 };

/**
 * @template {api.Report} Result
 * @param {string[]} command
 * @param {number[]} answers the exit codes, beside 0, that are no failure
 * @returns {(paths: api.Paths, options?: object) => Promise<Result>}
 */
function wrap(command, answers) {
  return (paths, options = {}) =>
    new Promise((resolve, reject) => {
      const flags = optionEntries(options).map(
        ([name, value]) => `--${name.replace(/[A-Z]+/g, (upper) => `-${upper.toLowerCase()}`)}=${String(value)}`,
      );
      const file = binary();
      const args = [...command, ...flags, "--json", "--", ...[paths].flat().map(pathText)];
      execFile(file, args, { maxBuffer: Infinity, windowsHide: true }, (failure, stdout, stderr) => {
        const code = failure ? failure.code : exit.ok;
        // A command that was killed may have printed half a document.
        const whole = typeof code === "number" && stdout.startsWith("{");
        const report = whole ? /** @type {Result} */ (JSON.parse(stdout)) : undefined;
        const message = stderr.replace(/^ownerdb: |\nRun '.*/g, "").trim();
        if (typeof code === "string") reject(cannotStart(file, failure));
        else if (report && (code === exit.ok || answers.includes(Number(code)))) resolve(report);
        else if (report && (code === exit.inUse || code === exit.unknown)) reject(new NotFreeError(message, report));
        else if (code === exit.usage) reject(new OptionError(message));
        else reject(new OwnerdbError(message || `ownerdb ${command.join(" ")} ended with ${String(failure?.signal ?? code)}`, report));
      });
    });
}

/** @type {typeof api.status} */
const status = wrap(["status"], []);
/** @type {typeof api.check} */
const check = wrap(["check"], [exit.inUse, exit.unknown]);
/** @type {typeof api.gc} */
const gc = wrap(["gc", "--yes"], [exit.unknown]);
/** @type {typeof api.uninstall} */
const uninstall = wrap(["uninstall", "--yes"], []);

module.exports = { check, gc, status, uninstall };
