/** The ways in which schemas can be listed. `portable` is the default, and `raw` leaves them as written. */
export const targets = [
  "portable",
  "raw",
  "flat",
  "openai",
  "openai-strict",
  "anthropic",
  "anthropic-strict",
  "gemini-parameters",
  "gemini-json",
  "bedrock",
] as const;

/** The dialect of JSON Schema in which tools are listed, to suit a model provider. */
export type Target = (typeof targets)[number];
