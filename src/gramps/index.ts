import { defineApp, ToolError, type App, type Prompt, type Resource, type Tool } from "../index.ts";
import { apiKeys } from "../server/index.ts";
import { instructions, recordingPrompt, researchPrompts, resourcesOf } from "./guide.ts";
import { describePrivacy, resolveSettings, type GrampsOptions } from "./settings.ts";
import { changeTools } from "./tools/changes.ts";
import { readTools } from "./tools/read.ts";
import { compactTools, recordTools } from "./tools/records.ts";
import { researchTools } from "./tools/research.ts";
import { Tree } from "./tree.ts";
import { joined } from "./wording.ts";

export type { GrampsOptions, PrivacyLevel } from "./settings.ts";

/** The server for one Gramps tree. Pass it to `createServer` or `createTestClient`. */
export interface Gramps {
  readonly app: App<GrampsServices>;
  readonly tools: readonly Tool[];
  readonly prompts: readonly Prompt[];
  readonly resources: readonly Resource[];
}

/** The app's services, for tools of your own. They cannot write, since an unchecked write can damage the tree. */
export interface GrampsServices {
  /**
   * Sends a GET under `/api` with the shared login and returns its JSON, as in `get("/people/", { page: 1 })`. The answer
   * is the API's own, with private records and living people, whatever `privacy` is. It throws for a tree in a file.
   */
  readonly get: (path: string, query?: Readonly<Record<string, string | number>>) => Promise<unknown>;
}

/** The general tools that the `compact` profile keeps, beside the four of `compactTools`. */
const keptInCompact = new Set([
  "search",
  "list_objects",
  "get_ancestors",
  "get_descendants",
  "get_relations",
  "get_person_timeline",
  "get_media_thumbnail",
  "get_recent_changes",
  "quick_add_person",
  "add_event_to_person",
  "undo",
]);

/**
 * Creates the tools, prompts and resources for one tree, on Gramps Web or in a file. Nothing is read until one of them is used.
 *
 * @example
 * const server = await createServer(gramps({ url: "https://tree.example.org", readOnly: true }));
 * await server.stdio();
 */
export function gramps(options: GrampsOptions = {}): Gramps {
  const tree = new Tree(resolveSettings(options));
  const { profile, readOnly, apiKey, media, file, demo } = tree.settings;

  const general = [...readTools(tree), ...researchTools(tree), ...changeTools(tree)];
  const tools =
    profile === "compact"
      ? [...general.filter(({ name }) => keptInCompact.has(name!)), ...compactTools(tree)]
      : [...general, ...recordTools(tree)];
  const isServer = !file && !demo;
  const get: GrampsServices["get"] = async (path, query) => {
    if (!isServer) throw new ToolError("This needs Gramps Web, and the tree is in a file.");
    return tree.api.get(path, query);
  };
  // Base64 is a third larger than the file.
  const fileBytes = Math.max(8 * 2 ** 20, Math.ceil(media.maxBytes * 1.4));

  return {
    app: defineApp({
      name: "gramps",
      title: isServer ? "Gramps Web" : "Gramps",
      instructions: joined(
        " ",
        instructions,
        !isServer && "This tree can only be read.",
        describePrivacy(tree.settings),
      ),
      services: (): GrampsServices => ({ get }),
      limits: { messageBytes: fileBytes, contentBytes: fileBytes },
      ...(apiKey && { authenticate: apiKeys([{ key: apiKey, user: { id: "gramps" } }]) }),
    }),
    tools: tools.filter((tool) => tool.readOnly || !readOnly),
    prompts: readOnly ? researchPrompts : [...researchPrompts, recordingPrompt],
    resources: resourcesOf(tree),
  };
}
