"use strict";

const { BinaryError } = require("./errors.js");

/** Returns the path of the ownerdb binary, which comes in a package of its own for each platform. */
function binary() {
  const chosen = process.env["OWNERDB_BINARY"];
  if (chosen) return chosen;
  const name = `ownerdb-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/ownerdb${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    throw new BinaryError(
      `the ownerdb binary is missing: install the package ${name}, which is an optional dependency of ownerdb, ` +
        "or set OWNERDB_BINARY to the binary's path",
    );
  }
}

/**
 * Words the failure to start the binary.
 * @param {string} path
 * @param {unknown} cause
 */
function cannotStart(path, cause) {
  return new BinaryError(`cannot start the ownerdb binary ${path}: ${cause instanceof Error ? cause.message : ""}`);
}

module.exports = { binary, cannotStart };
