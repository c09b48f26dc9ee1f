import { pathToFileURL } from "node:url";
import type { Caller } from "../runtime/caller.ts";
import { manifest } from "./package.ts";
import { remark } from "./terminal.ts";

/** The person at the command line, as a tool's caller. They can be asked only on a terminal. */
export function terminalCaller(): Caller {
  const canAsk = process.stdin.isTTY && process.stderr.isTTY;
  // There is one keyboard, so questions asked together take turns.
  let lastQuestion: Promise<unknown> = Promise.resolve();
  return {
    client: {
      name: "toolwright",
      version: manifest.version,
      capabilities: { roots: {}, ...(canAsk && { elicitation: { form: {} } }) },
    },
    remote: false,
    id: "terminal",
    progress({ percent, message }) {
      remark([percent === undefined ? "…" : `${Math.round(percent)}%`.padStart(4), message].filter(Boolean).join(" "));
    },
    // The runtime's own log is on this terminal already.
    log() {},
    async ask(question, withdrawn) {
      if (question.kind !== "input") return { roots: [{ uri: pathToFileURL(process.cwd()).href }] };
      const fill = async (): Promise<unknown> => (await import("./form.ts")).fillForm(question, withdrawn);
      return (lastQuestion = lastQuestion.then(fill, fill));
    },
  };
}
