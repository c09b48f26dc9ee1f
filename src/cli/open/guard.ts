import { stderrLogger } from "../../runtime/logger.ts";
import { surviveStrayErrors } from "../../server/process.ts";
import { reserveStdout } from "../../server/stdout.ts";

/** Goes before any of the user's code, since a file can print or reject as it loads. */
export function guardProcess({ stdio = false } = {}): void {
  reserveStdout({ stdin: stdio });
  surviveStrayErrors(stderrLogger);
}
