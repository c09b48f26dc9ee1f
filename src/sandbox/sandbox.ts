import type { Share } from "../core/capacity.ts";
import { mapNumerals, toNumeral } from "../core/numerals.ts";
import { keepContext } from "../core/telemetry.ts";
import { CallQueue } from "./call-queue.ts";
import { Call, type CallHost } from "./call.ts";
import type { OnEvent } from "./events.ts";
import { fetchForScript } from "./fetch.ts";
import type { Network } from "./net/network.ts";
import { Pool } from "./pool.ts";
import type { ScriptActivity, Script, SandboxSetup } from "./protocol.ts";
import { Secrets } from "./secrets.ts";
import { StandInTracker } from "./stand-in-use.ts";

/** Runs the scripts of one manifest, each call in a new instance. No thread is started before the first call. */
export class Sandbox {
  readonly #setup: SandboxSetup;
  readonly #network: Network;
  readonly #secrets: Secrets;
  readonly #pool: Pool;
  readonly #queue: CallQueue<Call>;
  #isClosed = false;

  constructor(setup: SandboxSetup, network: Network) {
    this.#setup = setup;
    this.#network = network;
    this.#secrets = new Secrets(setup.secrets);
    this.#pool = new Pool(setup);
    this.#queue = new CallQueue(setup.limits);
  }

  /**
   * Calls the script's default export, at most once. Gives what it returned, cut to the limits and with secrets masked.
   * Rejects with a `ScriptError` if the script is at fault.
   */
  async run(script: Script, input: unknown, signal: AbortSignal, onEvent: OnEvent, share?: Share): Promise<unknown> {
    signal.throwIfAborted();
    if (this.#isClosed) throw new Error("The sandbox has been closed.");
    this.#queue.checkCapacity(share);

    const first = { kind: "start", script, input: JSON.stringify(mapNumerals(input, toNumeral)) } as const;
    const standIns = new StandInTracker(this.#secrets);
    const call = new Call(first, this.#pool, this.#setup.limits, this.#host(standIns, onEvent));
    const cancel = (): void => call.fail(signal.reason);
    signal.addEventListener("abort", cancel);
    let result: unknown;
    try {
      this.#queue.add(call, share);
      result = JSON.parse(await call.result);
    } catch (error) {
      throw standIns.explain(error);
    } finally {
      signal.removeEventListener("abort", cancel);
      this.#queue.remove(call, share);
    }
    standIns.check(result, script.source, onEvent);
    return result;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const call of this.#queue.calls) call.fail(new Error("The sandbox has been closed."));
    await this.#pool.close();
  }

  #host(standIns: StandInTracker, onEvent: OnEvent): CallHost {
    const context = { network: this.#network, secrets: this.#secrets, limits: this.#setup.limits, onEvent };
    // A thread's messages arrive in the trace of whichever call started it.
    const within = keepContext();
    return {
      async fetch(note, signal) {
        standIns.onRequest(note.request);
        const reply = await within(() => fetchForScript(note, { ...context, signal }));
        standIns.onReply(note.request.url, reply.head.status);
        return reply;
      },
      report: (report) => within(() => onReport(report, standIns, onEvent)),
    };
  }
}

function onReport(report: ScriptActivity, standIns: StandInTracker, onEvent: OnEvent): void {
  if (report.kind === "stand-in-read") return standIns.onRead(report.name);
  if (report.kind === "log")
    return onEvent({ event: "action-log", status: report.level, details: { message: report.message } });
  const { name: secretName, url, isAllowed } = report;
  if (isAllowed) standIns.onGiven(secretName);
  onEvent({ event: "secret-access", secretName, url, status: isAllowed ? "allowed" : "denied" });
}
