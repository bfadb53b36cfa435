"use strict";

const { EventEmitter } = require("node:events");
const { isAbsolute } = require("node:path");
const { HelperError, OwnerdbError } = require("./errors.js");
const { Helper } = require("./helper.js");
const { databasePath, optionEntries } = require("./input.js");

/** @import * as api from "ownerdb" */
/** @import { Target } from "./helper.js" */

/** @type {InstanceType<typeof Helper> | undefined} */
let running;
/**
 * The claims that have been granted and not yet released, by number.
 * @type {Map<number, Claim>}
 */
const held = new Map();
let lastNumber = 0;

function helper() {
  return (running ??= new Helper((number, event) => held.get(number)?.emit(event), Claim.takeAllAgain));
}

class Claim extends EventEmitter {
  #number = ++lastNumber;
  #target;
  #ready = false;
  #retaking = false;
  /** @type {Error | undefined} */
  #lost;
  /** @type {Promise<void> | undefined} */
  #released;

  /** @param {Target} target */
  constructor(target) {
    super();
    this.#target = target;
    // The helper looks out for a drain only once somebody wants to know.
    this.on("newListener", (event) => {
      if (event === "asked" && held.has(this.#number)) this.#tell("listen").catch((error) => process.emitWarning(String(error)));
    });
  }

  /** @type {typeof api.own} */
  static own = async (path, options = {}) => {
    const text = databasePath(path);
    const claim = new Claim({
      path: Buffer.from(text).toString("base64"),
      dir: isAbsolute(text) ? "" : Buffer.from(process.cwd()).toString("base64"),
      options: Object.fromEntries(optionEntries(options)),
    });
    await claim.#take();
    held.set(claim.#number, claim);
    return claim;
  };

  /** Hands the claims of a helper that has died to a new one. */
  static takeAllAgain = (/** @type {Error} */ death) => {
    running = undefined;
    // A claim that this helper was to take again is lost, so a binary that always dies is not started for ever.
    const claims = [...held.values()].filter((claim) => !claim.#retaking);
    if (claims.length > 0) process.emitWarning(`${death.message}; taking its claims again`, "OwnerdbWarning");
    for (const claim of claims) void claim.#takeAgain();
  };

  async #take() {
    const listen = this.listenerCount("asked") > 0;
    await helper().ask({ op: "own", claim: this.#number, ready: this.#ready, listen, ...this.#target });
  }

  async #takeAgain() {
    this.#retaking = true;
    try {
      await this.#take();
    } catch (error) {
      if (!held.delete(this.#number)) return;
      this.#lost = /** @type {Error} */ (error);
      if (!this.emit("lost", error)) process.emitWarning(`a claim is lost: ${this.#lost.message}`, "OwnerdbWarning");
    } finally {
      this.#retaking = false;
    }
  }

  async ready() {
    if (!held.has(this.#number)) throw this.#lost ?? new OwnerdbError("the claim has been released");
    this.#ready = true;
    await this.#tell("ready");
  }

  release() {
    return (this.#released ??= held.delete(this.#number) ? this.#tell("release") : Promise.resolve());
  }

  [Symbol.asyncDispose]() {
    return this.release();
  }

  /**
   * A helper's death is no failure here: it has ended the claim, and the next helper is told that it is ready.
   * @param {"ready" | "listen" | "release"} op
   */
  async #tell(op) {
    try {
      await running?.ask({ op, claim: this.#number });
    } catch (error) {
      if (!(error instanceof HelperError)) throw error;
    }
  }
}

module.exports = { own: Claim.own };
