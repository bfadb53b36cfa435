"use strict";
// Puts paths and options in the form that the binary reads. The binary judges their values.

const { fileURLToPath } = require("node:url");
const { OptionError } = require("./errors.js");

/**
 * The options for which a number means milliseconds. For the others it has no unit, and is refused:
 * `olderThan: 14` must not mean 14 ms.
 */
const timeouts = new Set(["wait", "readyWithin"]);

/** @param {unknown} path */
function pathText(path) {
  if (path instanceof URL && path.protocol === "file:") return fileURLToPath(path);
  if (typeof path === "string" && !path.includes("\0")) return path;
  throw new OptionError(`a path must be a file URL or a string without NUL, not ${JSON.stringify(path)}`);
}

/**
 * Refuses a name that one binding would take for another file than the next: better-sqlite3 trims names and
 * reads no URIs, and node:sqlite does the opposite. The claim would silently be on the wrong file.
 * @param {unknown} path
 */
function databasePath(path) {
  const text = pathText(path);
  if (text !== text.trim()) throw new OptionError(`the path ${JSON.stringify(text)} starts or ends with white space`);
  if (text.startsWith("file:")) {
    throw new OptionError(`${JSON.stringify(text)} is a URI to some SQLite bindings and a file name to others; pass the file's path`);
  }
  return text;
}

/**
 * Returns the options that are set, with one entry for each element of a list.
 * @param {unknown} options
 * @returns {[name: string, value: string | boolean][]}
 */
function optionEntries(options) {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new OptionError(`the options must be an object, not ${JSON.stringify(options)}`);
  }
  return Object.entries(options).flatMap(([name, /** @type {unknown} */ given]) =>
    [given ?? []].flat().map(/** @returns {[string, string | boolean]} */ (/** @type {unknown} */ value) => {
      if (typeof value === "number") return [name, timeouts.has(name) ? `${value.toFixed(3)}ms` : String(value)];
      if (typeof value === "boolean" || (typeof value === "string" && !value.includes("\0"))) return [name, value];
      throw new OptionError(`${name} must be a number, a boolean or a string without NUL`);
    }),
  );
}

module.exports = { databasePath, optionEntries, pathText };
