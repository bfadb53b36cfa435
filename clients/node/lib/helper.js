"use strict";
// The pipes to the helper process, which holds this process's claims. docs/clients.md has the messages.

const { spawn } = require("node:child_process");
const { basename } = require("node:path");
const { binary, cannotStart } = require("./binary.js");
const { BinaryError, FencedError, HelperError, OptionError, OwnerdbError, SingletonError } = require("./errors.js");

/** @import { Socket } from "node:net" */
/** @import { Holder } from "ownerdb" */

/**
 * @typedef {{ kind: string, message: string, path: string, holder: Holder }} Refusal
 * @typedef {{ id: number, error?: Refusal } | { claim: number, event: string }} Message
 * @typedef {{ path: string, dir: string, options: Record<string, string | boolean> }} Target
 * @typedef {{ op: "ready" | "listen" | "release", claim: number } | ({ op: "own", claim: number, ready: boolean, listen: boolean } & Target)} Request
 */

// Read on loading, so that a parent that dies before the first claim is still missed.
const parent = process.ppid;

/** @param {Refusal} refusal */
function toError({ kind, message, path, holder }) {
  if (kind === "singleton") return new SingletonError(message, path, holder);
  if (kind === "fenced") return new FencedError(message, path, holder);
  return kind === "option" ? new OptionError(message) : new OwnerdbError(message);
}

/** @param {string} file */
function start(file) {
  const args = ["helper", String(process.pid), String(parent), basename(process.argv[1] ?? "")];
  try {
    // Detached, it outlasts a signal to this process's group, and releases only after the last write.
    return spawn(file, args, { stdio: ["pipe", "pipe", "inherit"], detached: true, windowsHide: true });
  } catch (cause) { // the commonest failures come as an event instead
    throw cannotStart(file, cause);
  }
}

/** @param {string} line */
function parse(line) {
  try {
    return /** @type {Message} */ (JSON.parse(line));
  } catch {
    return undefined;
  }
}

class Helper {
  /** @type {Map<number, PromiseWithResolvers<void>>} */
  #waiting = new Map();
  #lastId = 0;
  #input;
  #output;

  /**
   * @param {(claim: number, event: string) => void} onEvent
   * @param {(error: Error) => void} onDeath
   */
  constructor(onEvent, onDeath) {
    const file = binary();
    const child = start(file);
    /** @type {Error} */
    let death = new HelperError(`the ownerdb helper process (pid ${String(child.pid)}) died`);
    child.on("error", (cause) => (death = cannotStart(file, cause)));
    if (!(/** @type {unknown} */ (child.stdin))) throw cannotStart(file, new Error("too many open files"));
    child.unref();

    this.#input = /** @type {Socket} */ (child.stdin).unref();
    this.#input.on("error", () => undefined); // the output closes too, and that is handled
    this.#output = /** @type {Socket} */ (child.stdout).setEncoding("utf8");
    this.#output.on("error", () => undefined);
    let rest = "";
    this.#output.on("data", (/** @type {string} */ text) => {
      const lines = (rest + text).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) {
        const message = parse(line);
        if (!message) {
          death = new BinaryError(`${file} does not answer as the ownerdb binary does`);
          child.kill("SIGKILL");
          this.#output.destroy();
          return;
        }
        if (!("event" in message)) this.#answer(message.id, message.error && toError(message.error));
        // This is the first process of a container, which the helper cannot kill.
        else if (message.event === "exit") process.exit(137);
        // An event waits until whoever awaits the claim has had the chance to listen.
        else setImmediate(onEvent, message.claim, message.event);
      }
    });
    this.#output.on("close", () => {
      for (const id of this.#waiting.keys()) this.#answer(id, death);
      onDeath(death);
    });
  }

  /**
   * Sends a request. The helper keeps Node running only while an answer is awaited.
   * @param {Request} request
   * @returns {Promise<void>}
   */
  ask(request) {
    const id = ++this.#lastId;
    /** @type {PromiseWithResolvers<void>} */
    const waiter = Promise.withResolvers();
    this.#waiting.set(id, waiter);
    this.#output.ref();
    this.#input.write(JSON.stringify({ id, ...request }) + "\n");
    return waiter.promise;
  }

  /**
   * @param {number} id
   * @param {Error | undefined} error
   */
  #answer(id, error) {
    const waiter = this.#waiting.get(id);
    this.#waiting.delete(id);
    if (this.#waiting.size === 0) this.#output.unref();
    if (error) waiter?.reject(error);
    else waiter?.resolve();
  }
}

module.exports = { Helper };
