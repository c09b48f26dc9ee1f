import { audio, embed, image, tool, ToolError } from "toolwright";
import { png, wav } from "../media.ts";

export const simpleText = tool({
  name: "test_simple_text",
  description: "Return text",
  execute: () => "Plain text, as promised.",
});

export const picture = tool({
  name: "test_image_content",
  description: "Return a picture",
  execute: () => image(png, "image/png"),
});

export const sound = tool({
  name: "test_audio_content",
  description: "Return a sound",
  execute: () => audio(wav, "audio/wav"),
});

export const document = tool({
  name: "test_embedded_resource",
  description: "Return a document",
  execute: () => embed({ uri: "test://embedded-resource", mimeType: "text/plain", text: "A whole document." }),
});

export const mixed = tool({
  name: "test_multiple_content_types",
  description: "Return text, a picture and a document",
  execute: () => [
    "Three kinds of content:",
    image(png, "image/png"),
    embed({ uri: "test://mixed-content-resource", mimeType: "application/json", text: '{"kinds":3}' }),
  ],
});

export const failure = tool({
  name: "test_error_handling",
  description: "Fail",
  execute() {
    throw new ToolError("This tool always fails.");
  },
});
