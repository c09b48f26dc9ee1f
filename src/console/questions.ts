import { argumentsIn } from "../access/consent-form.ts";
import type { InputRequest, SamplingParams } from "../runtime/call/request.ts";
import type { OpenQuestion } from "./protocol.ts";

export function toOpenQuestion(id: string, question: InputRequest, isOurs: boolean): OpenQuestion {
  const { kind, key } = question;
  if (question.kind === "consent") {
    const args = argumentsIn(question.message);
    const end = question.message.lastIndexOf("\n\n", question.message.length - args.length);
    const message = question.message.slice(0, end);
    return { id, key, kind, message, arguments: args, form: question.form, isOurs };
  }
  if (question.kind === "link")
    return { id, key, kind, message: question.message, url: question.url, form: undefined, isOurs };
  if (question.kind === "input") {
    const { message, form, isForPerson } = question;
    return { id, key, kind, message, form, wantsFile: isForPerson, isOurs };
  }
  const message = question.kind === "sample" ? transcript(question.params) : "Which folders are open?";
  return { id, key, kind, message, form: undefined, isOurs };
}

function transcript({ systemPrompt, messages }: SamplingParams): string {
  const turns = messages.map(
    ({ role, content }) => `${role}: ${content.type === "text" ? content.text : `[${content.type}]`}`,
  );
  return [...(systemPrompt ? [`system: ${systemPrompt}`] : []), ...turns].join("\n\n");
}
