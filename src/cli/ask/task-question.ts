import { YES } from "../../access/consent-form.ts";
import { inWords } from "../../access/principal.ts";
import { SetupError } from "../../core/errors.ts";
import type { JsonSchema } from "../../core/json.ts";
import { wholeMessageOf } from "../../features/tasks/approvals.ts";
import type { Operator } from "../../features/tasks/operator.ts";
import type { PendingInput, Task } from "../../features/tasks/queue/task.ts";
import { TASK_CONTINUES } from "../print/task.ts";
import { fieldPlaceholders, print, UsageError } from "../terminal.ts";
import { hasTerminal, requireYes } from "./confirm.ts";

/** The flags and values that answer a question without a prompt. */
interface AnswerFlags {
  yes?: boolean;
  decline?: boolean;
  /** The form's values, if the command line has any. */
  values?: ((schema: JsonSchema) => object) | undefined;
}

/** Answers a task's question on behalf of its caller. It uses the command's flags if they give an answer, and prompts otherwise. */
export async function answerOnTerminal(
  operator: Operator,
  task: Task,
  question: PendingInput,
  given: AnswerFlags,
): Promise<void> {
  const response = given.decline ? { action: "decline" } : await respond(task, question, given);
  const wasOpen = await operator.answerTask(task.id, question.key, response);
  if (!wasOpen) throw new SetupError(`The question is no longer open. See: toolwright tasks show ${task.id}`);
  const done = given.decline ? "Declined" : question.kind === "consent" ? "Approved" : "Answered";
  print(`${done}. ${TASK_CONTINUES}`);
}

async function respond(task: Task, question: PendingInput, { yes, values }: AnswerFlags): Promise<object> {
  if (question.kind === "consent") {
    if (values) throw new UsageError("This question asks for consent, and takes no values. Give --yes or --decline.");
    await requireYes(`Caller: ${inWords(task.owner)}\n${wholeMessageOf(question)}`, yes);
    return YES;
  }
  if (question.kind !== "input") throw new SetupError("The task waits for its client, and not for a person.");
  if (values) return { action: "accept", content: values(question.form) };
  if (!hasTerminal)
    throw new UsageError(
      `There is no terminal to ask on. Give the answer as ${fieldPlaceholders(question.form)}, or with --args.`,
    );
  const response = await (await import("./form.ts")).fillForm(question);
  if ("content" in response) return response;
  throw new SetupError("Not answered. The task is still waiting.");
}
