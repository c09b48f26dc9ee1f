import { messageOf } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { randomId } from "../../core/random.ts";
import type { Exchange } from "../exchange.ts";
import type { Id } from "../jsonrpc.ts";

interface Response {
  readonly result: unknown;
  readonly error: unknown;
}

/** The requests that this process has sent to one session's client, and that wait for its response. */
export class OpenQuestions {
  readonly #node: string;
  readonly #awaited = new Map<Id, (response: Response) => void>();

  /** `node` names this process among the replicas. */
  constructor(node: string) {
    this.#node = node;
  }

  /** Sends `request` ahead of the exchange's own response, and gives the client's result. */
  ask(exchange: Exchange, request: { method: string; params: object }, withdrawn: AbortSignal): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (!exchange.streams) throw new Error("it does not accept text/event-stream, so a question cannot reach it.");
      // Random, so that no answer can be sent ahead of its question.
      const id = `${this.#node}.${randomId()}`;
      this.#awaited.set(id, ({ result, error }) => {
        if (error === undefined) resolve(result);
        else reject(new Error(messageOf(getOwn(error, "message") ?? "it gave no reason.")));
      });
      withdrawn.addEventListener("abort", () => {
        if (this.#awaited.delete(id)) exchange.notify("notifications/cancelled", { requestId: id });
      });
      exchange.write(JSON.stringify({ jsonrpc: "2.0", id, ...request }));
    });
  }

  /** False if no question with that id is open here. */
  settle(id: Id, response: Response): boolean {
    this.#awaited.get(id)?.(response);
    return this.#awaited.delete(id);
  }

  /** Whether `id` is that of a question which another replica has asked. */
  isFromElsewhere(id: Id | undefined): boolean {
    const asker = /^([\da-f]+)\.[\da-f]{32}$/.exec(String(id))?.[1];
    return asker !== undefined && asker !== this.#node;
  }
}
