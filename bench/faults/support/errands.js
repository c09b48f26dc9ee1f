// For the scenarios that run the task tool `errand`.
import { existsSync, readFileSync } from "node:fs";
import { answerTo, check, textOf } from "./client.js";
import { until } from "./trial.js";

/** Follows a task to its end in the client's era, answers its question, and checks its result. */
export async function finishErrand(client, taskId, id) {
  let reply;
  await until(async () => {
    reply = await client.request("tasks/get", { taskId });
    check(reply.result, reply);
    const { status, inputRequests = {} } = reply.result;
    if (status !== "input_required") return status !== "working";
    const answers = Object.entries(inputRequests).map(([key, question]) => [key, answerTo(question)]);
    const answered = await (client.session
      ? client.request("tasks/resume", { taskId, input: { name: "Ada" } })
      : client.request("tasks/update", { taskId, inputResponses: Object.fromEntries(answers) }));
    check(answered.result, answered);
  }, 40);
  check(reply.result.status === "completed", reply);
  const outcome = client.session ? await client.request("tasks/result", { taskId }) : reply.result;
  check(textOf(outcome) === `done ${id}`, outcome);
}

/** The lines of a trail: `ID first` or `ID second` for each run of a step. */
export function stepsRun(trail) {
  return existsSync(trail) ? readFileSync(trail, "utf8").split("\n").filter(Boolean) : [];
}

export function repeated(lines) {
  return lines.toSorted().filter((line, index, sorted) => line === sorted[index - 1]);
}
