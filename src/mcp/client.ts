import type { Client } from "../core/client.ts";
import { isRecord, getOwn } from "../core/json.ts";
import type { InputRequest } from "../runtime/call/request.ts";
import { metaKeys, type Revision } from "./revisions.ts";

/** A client as tools see it, from what it says about itself. */
export function toClient(info: unknown, capabilities: unknown): Client {
  const name = getOwn(info, "name");
  const version = getOwn(info, "version");
  return {
    name: typeof name === "string" ? name : "unknown",
    version: typeof version === "string" ? version : "unknown",
    capabilities: isRecord(capabilities) ? capabilities : {},
  };
}

/** A question as the request that a client answers. */
export function toClientRequest(question: InputRequest, revision: Revision): { method: string; params: object } {
  const { method, params } = toRequest(question, revision);
  const { taskId } = question;
  return {
    method,
    params: taskId === undefined ? params : { ...params, _meta: { [metaKeys.relatedTask]: { taskId } } },
  };
}

function toRequest(question: InputRequest, revision: Revision): { method: string; params: object } {
  switch (question.kind) {
    case "input":
    case "consent": {
      const params = { message: question.message, requestedSchema: question.form };
      return { method: "elicitation/create", params: revision.modern ? { mode: "form", ...params } : params };
    }
    case "sample":
      return { method: "sampling/createMessage", params: question.params };
    case "roots":
      return { method: "roots/list", params: {} };
  }
}
