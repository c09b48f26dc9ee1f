// The whole server for Cloudflare Workers, Bun and Deno. `toolwright serve` serves the same folder on Node.
import { createHandler } from "toolwright/web";
import quote from "./tools/quote.ts";
import recall from "./tools/recall.ts";
import track from "./tools/track.ts";
import app from "./toolwright.config.ts";

export default createHandler({
  app,
  tools: { quote, recall, track },
  store: (env) => env["DB"] ?? env["DATABASE_URL"],
});
