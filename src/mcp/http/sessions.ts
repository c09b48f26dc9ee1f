import { ExpiringMap } from "../../core/expiring-map.ts";
import { randomId } from "../../runtime/random.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { invalidRequest } from "../jsonrpc.ts";
import { Session } from "../session.ts";
import type { HttpResponse } from "./message.ts";
import type { HttpOutlet } from "./outlet.ts";

/** The sessions of 2025-era HTTP clients. Few clients ever end theirs, so they are bounded in number and age. */
export class Sessions {
  readonly #runtime: Runtime;
  readonly #idle: ExpiringMap<string, Session>;
  /** A session with an open stream has a live client. It is kept apart, where no flood of others can evict it. */
  readonly #streaming = new Map<string, { session: Session; endStream: () => void }>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#idle = new ExpiringMap({
      ttl: runtime.limits.sessionTtl,
      capacity: runtime.limits.sessions,
      onEvict: (session) => session.close("its session expired"),
    });
  }

  create(): { id: string; session: Session } {
    const [id, session] = [randomId(), new Session(this.#runtime)];
    this.#idle.set(id, session);
    return { id, session };
  }

  /** Throws the 404 that tells a client to start a new session. */
  get(id: string): Session {
    const streaming = this.#streaming.get(id);
    if (streaming) return streaming.session;
    const session = this.#idle.get(id);
    if (!session) throw invalidRequest('The session is unknown or has expired. Send "initialize" again.', 404);
    this.#idle.set(id, session);
    return session;
  }

  /** Opens the session's stream of change notifications, in place of any that it had. */
  stream(id: string, outlet: HttpOutlet, response: HttpResponse): void {
    const session = this.get(id);
    this.#streaming.get(id)?.endStream();
    const stopForwarding = session.forwardChanges(outlet);
    const endStream = (): void => {
      if (this.#streaming.get(id)?.endStream !== endStream) return;
      stopForwarding();
      this.#streaming.delete(id);
      this.#idle.set(id, session);
      outlet.end(undefined, 200);
    };
    this.#idle.delete(id);
    this.#streaming.set(id, { session, endStream });
    outlet.open();
    response.onLeave(endStream);
  }

  end(id: string): void {
    this.get(id).close("the client ended its session");
    this.#streaming.get(id)?.endStream();
    this.#idle.delete(id);
  }

  close(): void {
    for (const { endStream } of this.#streaming.values()) endStream();
    this.#idle.clear();
  }
}
