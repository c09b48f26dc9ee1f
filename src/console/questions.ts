import type { Question, SamplingParams } from "../runtime/caller.ts";
import type { Ask } from "./protocol.ts";

export function toAsk(id: string, question: Question, isOurs: boolean): Ask {
  const { kind } = question;
  if ("form" in question) return { id, kind, message: question.message, form: question.form, isOurs };
  const message = question.kind === "sample" ? transcript(question.params) : "Which folders are open?";
  return { id, kind, message, form: undefined, isOurs };
}

function transcript({ systemPrompt, messages }: SamplingParams): string {
  const turns = messages.map(
    ({ role, content }) => `${role}: ${content.type === "text" ? content.text : `[${content.type}]`}`,
  );
  return [...(systemPrompt ? [`system: ${systemPrompt}`] : []), ...turns].join("\n\n");
}
