import type { Client } from "../core/context.ts";
import { messageOf } from "../core/errors.ts";
import type { Logger } from "../core/log.ts";
import { sessionOf, type Principal } from "./principal.ts";

/** An event for the audit log. It has no arguments, results, messages or credentials, since those can be secrets. */
export interface AuditEvent {
  readonly event: "call" | "refusal" | "consent" | "answer" | "account";
  readonly kind?: string;
  readonly name?: string;
  readonly outcome: string;
  readonly durationMs?: number;
  /** How many refusals this record stands for, when many are summed up in one. */
  readonly count?: number;
  /** The start of a task's id. The whole id is left out, since it can be enough to read the task. */
  readonly task?: string;
}

/** A caller, with the program that it calls through if that is known. */
export interface Requester {
  readonly principal: Principal;
  readonly client?: Client;
}

/** Who acted: a caller, or the operator on someone's behalf. */
export type Actor = Requester | { readonly operatorFor: string };

export type Audit = (event: AuditEvent, actor: Actor) => void;

/** Stores one record of the audit log, which is a line of JSON. */
export type AuditSink = (line: string) => void;

const MAX_FIELD_LENGTH = 200;

/** Returns the function that records events in `sink`. A record that the sink cannot take goes to the server's log. */
export function createAudit(sink: AuditSink, log: Logger): Audit {
  return (event, actor) => {
    const record = { time: new Date().toISOString(), ...event, ...describeActor(actor) };
    const line = JSON.stringify(record, (_key, value: unknown) =>
      typeof value === "string" ? value.slice(0, MAX_FIELD_LENGTH) : value,
    );
    try {
      sink(line);
    } catch (error) {
      logUnwritten(log, line, error);
    }
  };
}

/** Puts a record that could not be written in the server's log, so that it is not lost. */
export function logUnwritten(log: Logger, line: string, error: unknown): void {
  log("error", `Cannot write the audit log (${messageOf(error)}). The record is: ${line}`);
}

function describeActor(actor: Actor): object {
  if ("operatorFor" in actor) return { via: "operator", for: actor.operatorFor };
  const { principal, client } = actor;
  return {
    user: principal.user?.id ?? null,
    via: principal.via ?? (principal.remote ? "http" : "local"),
    address: principal.address,
    client: client?.name,
    session: sessionOf(principal)?.split(" ").at(-1),
  };
}
