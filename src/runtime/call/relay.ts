import type { RelayChannel, RelayedRequest } from "../../core/context.ts";
import { randomId } from "../../core/crypto.ts";
import { MissingCapability } from "../../core/errors.ts";
import type { JsonSchema } from "../../core/json.ts";
import { approximate } from "../../core/numerals.ts";
import { requestInput, showsForms } from "./input-requests.ts";
import type { SamplingParams } from "./request.ts";
import type { Run } from "./run.ts";

/** Builds the channel through which a wrapped server reaches the caller of one run. */
export function createRelayChannel(run: Run): RelayChannel {
  return {
    name: run.entry.name,
    cancellation: run.innerCalls,
    progress(update) {
      if (run.hasEnded) return;
      run.noteProgress();
      run.request.progress(update);
    },
    log(entry) {
      run.deps.log(entry.level, `${entry.source}: ${entry.message}`);
      if (!run.hasEnded) run.request.log(entry);
    },
    setResultFields(fields) {
      run.resultFields = fields;
    },
    request: (request) => relayRequest(run, request),
  };
}

async function relayRequest(run: Run, { method, params, ...common }: RelayedRequest): Promise<unknown> {
  const { client } = run.request;
  const { elicitation, sampling, roots } = client.capabilities;
  if (method === "roots/list") {
    if (!roots) throw new MissingCapability("roots", "The client does not offer roots.");
    return requestInput(run, { ...common, kind: "roots" });
  }
  if (method === "sampling/createMessage") {
    if (!sampling) throw new MissingCapability("sampling", "The client does not offer sampling.");
    return requestInput(run, { ...common, kind: "sample", params: params as unknown as SamplingParams });
  }
  const isUrl = params["mode"] === "url";
  const message = isUrl ? `${String(params["message"])}\n${String(params["url"])}` : String(params["message"]);
  if (isUrl ? !elicitation?.url : !showsForms(client))
    throw new MissingCapability("elicitation", `This client cannot ask the user, and an answer is needed: ${message}`);
  const form = approximate(params["requestedSchema"] ?? { type: "object", properties: {} }) as JsonSchema;
  // Protocol version 2025-11-25 requires an id, which later ones do not send.
  const relayed = isUrl ? { elicitationId: randomId(), ...params } : params;
  return requestInput(run, { ...common, kind: "input", message, form, relayed });
}
