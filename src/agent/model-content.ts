import type { ContentBlock, ToolResult } from "../core/content.ts";

/** A piece of a result that a model's API can carry. `data` is in base64. */
export type ModelPart =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "media"; readonly mimeType: string; readonly data: string };

export const PDF = "application/pdf";
/** The image formats that OpenAI and Anthropic take. */
export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"] as const;
export const IMAGES_AND_PDF: readonly string[] = [...IMAGE_TYPES, PDF];

/** The option that every adapter takes. */
export interface MediaOptions {
  /** With `false`, pictures and PDFs are replaced by a sentence, for a model that reads only text. */
  readonly media?: boolean;
}

/**
 * Returns what the model reads of a result. That is its content, and never its structured content or `_meta`. Media of a
 * type that is not `accepted` becomes a sentence, so that nothing is dropped without a word.
 */
export function toModelParts({ content }: ToolResult, accepted: readonly string[]): ModelPart[] {
  // Anthropic refuses a text that is blank.
  const parts = content
    .map((block) => toPart(block, accepted))
    .filter((part) => part.type !== "text" || part.text.trim() !== "");
  return parts.length > 0 ? parts : [textPart("The tool returned no output.")];
}

/** Like `toModelParts`, for an API that has no mark for a failed call. */
export function toMarkedParts(result: ToolResult, accepted: readonly string[]): ModelPart[] {
  const parts = toModelParts(result, accepted);
  return result.isError ? [textPart("Error:"), ...parts] : parts;
}

/** Returns the text of the parts, with one on each line. */
export function joinText(parts: readonly ModelPart[]): string {
  const texts = parts.filter((part) => part.type === "text");
  return texts.map(({ text }) => text).join("\n");
}

export function isAllText(parts: readonly ModelPart[]): boolean {
  return parts.every(({ type }) => type === "text");
}

export function toDataUrl({ mimeType, data }: { readonly mimeType: string; readonly data: string }): string {
  return `data:${mimeType};base64,${data}`;
}

function toPart(block: ContentBlock, accepted: readonly string[]): ModelPart {
  const audience = block.annotations?.audience;
  if (audience?.length && !audience.includes("assistant")) return textPart("[Content for the user only is left out.]");
  switch (block.type) {
    case "text":
      return textPart(block.text);
    case "image":
    case "audio":
      return mediaPart(block.type === "image" ? "An image" : "Audio", block.mimeType, block.data, accepted);
    case "resource_link": {
      const details = [block.mimeType, block.description].filter(Boolean).join("; ");
      return textPart(`[A link to "${block.title ?? block.name}": ${block.uri}${details && ` (${details})`}]`);
    }
    case "resource": {
      const { resource } = block;
      if ("text" in resource) return textPart(`[The document ${resource.uri}:]\n${resource.text}`);
      return mediaPart(`The document ${resource.uri}`, resource.mimeType ?? "unknown", resource.blob, accepted);
    }
  }
}

function mediaPart(subject: string, given: string, data: string, accepted: readonly string[]): ModelPart {
  const mimeType = given.split(";")[0]!.trim().toLowerCase();
  if (accepted.includes(mimeType) && data !== "") return { type: "media", mimeType, data };
  const size = Buffer.byteLength(data, "base64");
  return textPart(`[${subject} (${mimeType}, ${size} bytes) is left out, because it cannot be shown to you.]`);
}

function textPart(text: string): ModelPart {
  return { type: "text", text };
}
