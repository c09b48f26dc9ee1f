import { keepContext } from "../core/telemetry.ts";
import { Call, type Outside } from "./call.ts";
import type { OnEvent, SandboxEvent } from "./events.ts";
import { fetchForScript } from "./fetch.ts";
import type { Network } from "./net/network.ts";
import { Pool } from "./pool.ts";
import type { Script, Setup } from "./protocol.ts";
import { Secrets } from "./secrets.ts";

/** Runs the scripts of one manifest, each call in a new instance. No thread is started before the first call. */
export class Sandbox {
  readonly #setup: Setup;
  readonly #network: Network;
  readonly #secrets: Secrets;
  readonly #pool: Pool;
  readonly #admitted = new Set<Call>();
  readonly #queue = new Set<Call>();
  #isClosed = false;

  constructor(setup: Setup, network: Network) {
    this.#setup = setup;
    this.#network = network;
    this.#secrets = new Secrets(setup.secrets);
    this.#pool = new Pool(setup);
  }

  /**
   * Calls the script's default export, at most once. Gives what it returned, cut to the limits and with secrets masked.
   * Rejects with a `ScriptError` if the script is at fault.
   */
  async run(script: Script, input: unknown, signal: AbortSignal, onEvent: OnEvent): Promise<unknown> {
    const { limits } = this.#setup;
    signal.throwIfAborted();
    if (this.#isClosed) throw new Error("The sandbox has been closed.");
    if (this.#admitted.size + this.#queue.size >= limits.maxConcurrent + limits.maxQueued) {
      const load = `${this.#admitted.size} calls are running and ${this.#queue.size} are waiting`;
      throw new Error(`The sandbox is busy: ${load}. The action was not run; try again later.`);
    }

    const first = { kind: "start", script, input: JSON.stringify(input) } as const;
    const call = new Call(first, this.#pool, limits, this.#outside(onEvent));
    const cancel = (): void => call.fail(signal.reason);
    signal.addEventListener("abort", cancel);
    this.#queue.add(call);
    try {
      this.#admit();
      return JSON.parse(await call.result);
    } finally {
      signal.removeEventListener("abort", cancel);
      this.#queue.delete(call);
      this.#admitted.delete(call);
      this.#admit();
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const call of [...this.#queue, ...this.#admitted]) call.fail(new Error("The sandbox has been closed."));
    await this.#pool.close();
  }

  #admit(): void {
    for (const call of this.#queue) {
      if (this.#admitted.size >= this.#setup.limits.maxConcurrent) return;
      this.#queue.delete(call);
      this.#admitted.add(call);
      call.begin();
    }
  }

  #outside(onEvent: OnEvent): Outside {
    const context = { network: this.#network, secrets: this.#secrets, limits: this.#setup.limits, onEvent };
    // A thread's messages arrive in the trace of whichever call started it.
    const within = keepContext();
    return {
      fetch: (request, signal) => within(() => fetchForScript(request, { ...context, signal })),
      note: (note) => within(() => onEvent(toEvent(note))),
    };
  }
}

function toEvent(note: Parameters<Outside["note"]>[0]): SandboxEvent {
  if (note.kind === "log") return { event: "action-log", status: note.level, details: { message: note.message } };
  const { name: secretName, url, isAllowed } = note;
  return { event: "secret-access", secretName, url, status: isAllowed ? "allowed" : "denied" };
}
