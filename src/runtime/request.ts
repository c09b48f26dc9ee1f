import { ToolError } from "../core/errors.ts";
import type { Running } from "./call/request.ts";
import type { Run } from "./call/run.ts";
import { maskError, RequestError } from "./errors.ts";

/** Starts a run that has no failed form of its result, as for a prompt or resource: a failure is a `RequestError`. */
export function startRequest<Result>(run: Run, work: () => Promise<Result>): Running<Result> {
  return run.start(work, (error) => {
    const message = maskError(error, run.entry.subject, run.caller, run.deps.log);
    throw new RequestError(error instanceof ToolError ? "invalid" : "internal", message, { cause: error });
  });
}

/** A request that needed no run. */
export function finished<Result>(result: Result | Promise<Result>): Running<Result> {
  return { result: Promise.resolve(result), cancel() {} };
}
