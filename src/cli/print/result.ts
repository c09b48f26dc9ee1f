import type { ContentBlock, ToolResult } from "../../core/content.ts";
import { printable } from "../../core/text.ts";
import { print, remark } from "../terminal.ts";

/** A failed result goes to stderr. */
export function printResult({ content, isError }: ToolResult): void {
  for (const text of content.map(describeBlock)) {
    if (isError) remark(text);
    else print(process.stdout.isTTY ? printable(text) : text);
  }
}

export function describeBlock(block: ContentBlock): string {
  const binary = (label: string, base64: string): string =>
    `[${label}, ${Buffer.byteLength(base64, "base64")} bytes; --json prints the data]`;
  switch (block.type) {
    case "text":
      return block.text;
    case "resource_link":
      return `[link to ${block.uri}]`;
    case "resource":
      return "text" in block.resource ? block.resource.text : binary(block.resource.uri, block.resource.blob);
    default:
      return binary(block.mimeType, block.data);
  }
}
