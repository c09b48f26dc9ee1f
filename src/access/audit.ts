import { appendFileSync, chmodSync, renameSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import type { AuditOptions } from "../core/app.ts";
import { messageOf, SetupError } from "../core/errors.ts";
import type { Logger } from "../core/log.ts";
import { makeFolderFor, stateFolder, type Home } from "../store/location.ts";
import { sessionOf, type Identity } from "./principal.ts";

/** What happened. It never holds arguments, results, messages or credentials, as any of them can be a secret. */
export interface AuditEvent {
  readonly event: "call" | "refusal" | "consent" | "answer";
  readonly kind?: string;
  readonly name?: string;
  readonly outcome: string;
  readonly durationMs?: number;
  /** How many refusals this record stands for, when a flood of them is summed up. */
  readonly count?: number;
  /** The start of a task's id: the whole of it can be a key to the task. */
  readonly task?: string;
}

/** Who did it: a caller, or the operator on someone's behalf. */
export type Actor = (Identity & { readonly client?: { readonly name: string } }) | { readonly operatorFor: string };

export type Audit = (event: AuditEvent, actor: Actor) => void;

const MAX_FIELD = 200;

/** Appends JSON Lines to a file that only its owner can read. Throws now if it cannot be written. */
export function openAudit(setting: true | string | AuditOptions, home: Home, log: Logger): Audit {
  const options = setting === true ? {} : typeof setting === "string" ? { file: setting } : setting;
  const { maxBytes = 10 * 1024 * 1024, keep = 5 } = options;
  const file =
    options.file === undefined ? join(stateFolder(home), "audit.jsonl") : resolve(home.root ?? ".", options.file);
  // Opened for each line, so that every process that shares the file follows a rotation.
  const append = (text: string): void => appendFileSync(file, text, { mode: 0o600 });
  try {
    makeFolderFor(file);
    append("");
    if (statSync(file).isFile()) chmodSync(file, 0o600);
  } catch (error) {
    throw new SetupError(`Cannot write the audit log ${file}: ${messageOf(error)}`);
  }

  return (event, actor) => {
    const record = { time: new Date().toISOString(), ...event, ...describe(actor) };
    const line = JSON.stringify(record, (_key, value: unknown) =>
      typeof value === "string" ? value.slice(0, MAX_FIELD) : value,
    );
    try {
      if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) >= maxBytes) rotate(file, keep);
      append(`${line}\n`);
    } catch (error) {
      log("error", `Cannot write the audit log (${messageOf(error)}). The record is: ${line}`);
    }
  };
}

function describe(actor: Actor): object {
  if ("operatorFor" in actor) return { via: "operator", for: actor.operatorFor };
  const { user, remote, address, client } = actor;
  return {
    user: user?.id ?? null,
    via: remote ? "http" : "local",
    address,
    client: client?.name,
    session: sessionOf(actor)?.split(" ").at(-1),
  };
}

/** The file is claimed first, by a rename that only one of several processes can win. */
function rotate(file: string, keep: number): void {
  const claimed = `${file}.rotating-${process.pid}`;
  if (!move(file, claimed)) return;
  for (let number = keep - 1; number >= 1; number--) move(`${file}.${number}`, `${file}.${number + 1}`);
  move(claimed, `${file}.1`);
}

function move(from: string, to: string): boolean {
  try {
    renameSync(from, to);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return false;
    throw error;
  }
}
