import { Ajv } from "ajv";
import addFormats from "ajv-formats";
import { Ajv2020 } from "ajv/dist/2020.js";
import { hasSharedData, sharedJson } from "./shared.ts";

const resultTypes = {
  initialize: "InitializeResult",
  "server/discover": "DiscoverResult",
  "subscriptions/listen": "SubscriptionsListenResult",
  "tools/list": "ListToolsResult",
  "tools/call": "CallToolResult",
  "prompts/list": "ListPromptsResult",
  "prompts/get": "GetPromptResult",
  "resources/list": "ListResourcesResult",
  "resources/templates/list": "ListResourceTemplatesResult",
  "resources/read": "ReadResourceResult",
  "completion/complete": "CompleteResult",
};

/** What 2025-11-25 and the extension of 2026-07-28 each call the results of the methods for tasks. */
const taskResults = {
  "tasks/get": ["GetTaskResult", "GetTaskResult"],
  "tasks/cancel": ["CancelTaskResult", "CancelTaskResult"],
  "tasks/list": ["ListTasksResult"],
  "tasks/result": ["CallToolResult"],
  "tasks/update": [undefined, "UpdateTaskResult"],
};

/** The schema and the type for a message about tasks. */
function taskType(version, { method, result }, requestMethod) {
  const isModern = version === "2026-07-28";
  const schema = isModern ? "tasks-extension" : "2025-11-25";
  if (method === "notifications/tasks") return [schema, "TaskStatusNotification"];
  if (result?.resultType === "task" || result?.task) return [schema, "CreateTaskResult"];
  const type = result && taskResults[requestMethod]?.[Number(isModern)];
  return type && [schema, type];
}

const specs = new Map();

function specOf(version) {
  if (!specs.has(version)) {
    const schema = sharedJson(`mcp/${version}.json`);
    const ajv = schema.$defs ? new Ajv2020({ strict: false }) : new Ajv({ strict: false });
    addFormats(ajv);
    ajv.addSchema(schema, "mcp");
    specs.set(version, { ajv, base: schema.$defs ? "mcp#/$defs/" : "mcp#/definitions/" });
  }
  return specs.get(version);
}

/** How a server's message departs from the specification's schema; nothing if it does not, or there is no schema. */
export function violations(version, message, requestMethod?) {
  if (!hasSharedData || version === "2024-11-05") return [];
  // Before 2025-11-25 the schema has no form for an error whose request could not be read.
  const { ajv, base } = specOf(message.error && !("id" in message) && version < "2025-11-25" ? "2025-11-25" : version);
  const [taskSchema, task] = taskType(version, message, requestMethod) ?? [];
  if (task) {
    const spec = specOf(taskSchema);
    return spec.ajv.validate(spec.base + task, message.result ?? message) ? [] : [`${task}: ${spec.ajv.errorsText()}`];
  }
  const checks = [["JSONRPCMessage", message]];
  if (message.method) checks.push(["id" in message ? "ServerRequest" : "ServerNotification", message]);
  if (message.result?.resultType === "input_required") checks.push(["InputRequiredResult", message.result]);
  else if (message.result) checks.push([resultTypes[requestMethod] ?? "Result", message.result]);
  return checks.flatMap(([type, value]) =>
    ajv.validate(base + type, value) ? [] : `${type}: ${ajv.errorsText()} in ${JSON.stringify(value).slice(0, 300)}`,
  );
}
