import { argumentsIn } from "../access/consent-form.ts";
import type { InputRequest, SamplingParams } from "../runtime/call/request.ts";
import type { Ask } from "./protocol.ts";

export function toAsk(id: string, question: InputRequest, isOurs: boolean): Ask {
  const { kind } = question;
  if (question.kind === "consent") {
    const args = argumentsIn(question.message);
    const message = question.message.slice(
      0,
      question.message.lastIndexOf("\n\n", question.message.length - args.length),
    );
    return { id, kind, message, arguments: args, form: question.form, isOurs };
  }
  if (question.kind === "input") return { id, kind, message: question.message, form: question.form, isOurs };
  const message = question.kind === "sample" ? transcript(question.params) : "Which folders are open?";
  return { id, kind, message, form: undefined, isOurs };
}

function transcript({ systemPrompt, messages }: SamplingParams): string {
  const turns = messages.map(
    ({ role, content }) => `${role}: ${content.type === "text" ? content.text : `[${content.type}]`}`,
  );
  return [...(systemPrompt ? [`system: ${systemPrompt}`] : []), ...turns].join("\n\n");
}
