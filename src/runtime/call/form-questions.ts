// The questions that have a form. They are apart from the other input requests, because they need zod: esbuild wraps every
// module that an `import()` can reach, which makes a Worker larger, and the code for accounts is imported that way.
import { showArguments } from "../../access/consent-form.ts";
import { MissingCapability, ToolError } from "../../core/errors.ts";
import type { Schema } from "../../core/infer.ts";
import { getOwn } from "../../core/json.ts";
import { checkQuestionOptions, type QuestionOptions } from "../../core/task.ts";
import { explain } from "../../schema/explain.ts";
import { compileForm, type Form } from "../../schema/form.ts";
import type { Validator } from "../../schema/validator.ts";
import { malformed, MAX_FORM_ATTEMPTS, requestInput, showsForms, withProblem } from "./input-requests.ts";
import type { Run } from "./run.ts";

/** Carries out `ctx.input`, which is MCP's elicitation. With `isForPerson`, it asks for the path of an upload. */
export async function elicit(
  run: Run,
  key: string,
  text: string,
  schema: Schema,
  options?: QuestionOptions,
  isForPerson = false,
): Promise<unknown> {
  const { message, form } = checkElicitation(run.deps.validator, key, text, schema, options);
  if (!showsForms(run.request.client)) {
    const need = isForPerson ? "only they may choose the file that is needed" : "an answer is needed";
    throw new MissingCapability("elicitation", `This client cannot ask the user, and ${need}: ${message}`);
  }
  let problem: string | undefined;
  for (let attempt = 1; attempt <= MAX_FORM_ATTEMPTS; attempt++) {
    const answer = await requestInput(run, {
      kind: "input",
      key,
      message: withProblem(message, problem),
      form: form.json,
      ...(isForPerson && { isForPerson }),
    });
    const read = await readFormAnswer(form, message, answer);
    if (read.problem === undefined) return read.value;
    ({ problem } = read);
  }
  throw new ToolError(`The answer to "${message}" did not fit the form:\n${problem}`, { reason: "invalid" });
}

/** Checks the arguments of `ctx.input`. */
export function checkElicitation(
  validator: Validator,
  key: string,
  message: string,
  schema: Schema,
  options: QuestionOptions | undefined,
): { message: string; form: Form } {
  if (typeof key !== "string" || typeof message !== "string" || schema === undefined) {
    throw new TypeError("ctx.input() takes a key, a message and a form.");
  }
  return { message: withContext("ctx.input()", message, options), form: compileForm(schema, validator) };
}

/** Appends a question's `context` to its message, since the message is all that a client shows beside a form. */
export function withContext(method: string, message: string, options: QuestionOptions | undefined): string {
  checkQuestionOptions(method, options);
  const context = options?.context;
  if (context === undefined) return message;
  return `${message}\n\n${typeof context === "string" ? context : showArguments(context as object)}`;
}

/** Returns the form's values, or what is wrong with them. Throws if the user declined or cancelled. */
export async function readFormAnswer(
  form: Form,
  message: string,
  answer: unknown,
): Promise<{ value?: unknown; problem?: string }> {
  const action = getOwn(answer, "action");
  if (action === "decline" || action === "cancel") {
    const reason = action === "decline" ? "declined" : "cancelled";
    throw new ToolError(`The user ${reason} the question: ${message}`, { reason });
  }
  if (action !== "accept") throw malformed("answer", answer);
  const content = getOwn(answer, "content") ?? {};
  const checked = await form.check(content);
  return checked.issues ? { problem: explain(form.json, content, checked.issues) } : { value: checked.value };
}
