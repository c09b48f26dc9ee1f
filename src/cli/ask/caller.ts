import { pathToFileURL } from "node:url";
import type { User } from "../../core/access.ts";
import { Cancellation } from "../../core/cancellation.ts";
import { randomId } from "../../core/crypto.ts";
import type { CallRequest } from "../../runtime/call/request.ts";
import { packageJson } from "../../sources/own-package.ts";
import type { ProgressBar } from "../print/progress-bar.ts";
import { confirm, hasTerminal } from "./confirm.ts";

/** The person at the command line, as a tool's caller. They can be asked only on a terminal. */
export function terminalRequest(user: User | undefined, yes: boolean, bar: ProgressBar): CallRequest {
  // There is one keyboard, so questions asked together take turns.
  let lastQuestion: Promise<unknown> = Promise.resolve();
  return {
    client: {
      name: "toolwright",
      version: packageJson.version,
      capabilities: { roots: {}, ...(hasTerminal && { elicitation: { form: {} } }) },
    },
    principal: { remote: false, user, session: randomId() },
    cancellation: new Cancellation(),
    consent: yes ? "given" : undefined,
    progress: (update) => bar.show(update),
    // The runtime's own log is on this terminal already.
    log() {},
    async ask(question, withdrawn) {
      if (question.kind !== "input" && question.kind !== "consent")
        return { roots: [{ uri: pathToFileURL(process.cwd()).href }] };
      bar.clear();
      const fill = async (): Promise<unknown> =>
        question.kind === "consent"
          ? { action: "accept", content: { confirm: await confirm(question.message, withdrawn) } }
          : (await import("./form.ts")).fillForm(question, withdrawn);
      return (lastQuestion = lastQuestion.then(fill, fill));
    },
  };
}
