"use strict";
// index.d.ts says what each error means.

/** @import { Holder, Report } from "ownerdb" */

class OwnerdbError extends Error {
  /**
   * @param {string} message
   * @param {Report} [report]
   */
  constructor(message, report) {
    super(message);
    this.name = new.target.name;
    if (report) this.report = report;
  }
}

class OptionError extends OwnerdbError {}
class BinaryError extends OwnerdbError {}
class HelperError extends OwnerdbError {}

class HeldError extends OwnerdbError {
  /**
   * @param {string} message
   * @param {string} path
   * @param {Holder} holder
   */
  constructor(message, path, holder) {
    super(message);
    this.path = path;
    this.holder = holder;
  }
}

class SingletonError extends HeldError {}
class FencedError extends HeldError {}

class NotFreeError extends OwnerdbError {
  /**
   * @param {string} message
   * @param {Report} report
   */
  constructor(message, report) {
    super(message);
    /** @override */
    this.report = report;
    this.holders = report.databases.flatMap((database) => database.owners);
  }
}

module.exports = {
  BinaryError, FencedError, HeldError, HelperError, NotFreeError, OptionError, OwnerdbError, SingletonError,
};
