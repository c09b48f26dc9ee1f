import { stderrLogger } from "../../server/logger.ts";
import { surviveStrayErrors } from "../../server/shutdown.ts";
import { reserveStdout } from "../../server/stdout.ts";

/** Goes before any of the user's code, since a file can print or reject as it loads. */
export function guardProcess({ stdio = false } = {}): void {
  reserveStdout({ stdin: stdio });
  surviveStrayErrors(stderrLogger);
}
