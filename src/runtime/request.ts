import { ToolError } from "../core/errors.ts";
import type { Running } from "./caller.ts";
import { disclose, RequestError } from "./failure.ts";
import type { Run } from "./run.ts";

/** Starts a run that has no failed form of its result, as for a prompt or resource: a failure is a `RequestError`. */
export function startRequest<Result>(run: Run, work: () => Promise<Result>): Running<Result> {
  return run.start(work, (error) => {
    const message = disclose(error, run.entry.subject, run.caller, run.host.log);
    throw new RequestError(error instanceof ToolError ? "invalid" : "internal", message, { cause: error });
  });
}

/** A request that needed no run. */
export function finished<Result>(result: Result | Promise<Result>): Running<Result> {
  return { result: Promise.resolve(result), cancel() {} };
}
