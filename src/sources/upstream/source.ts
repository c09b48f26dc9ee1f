import { messageOf, SetupError } from "../../core/errors.ts";
import type { ServerLocation } from "../../core/location.ts";
import type { Logger } from "../../core/log.ts";
import type { Source } from "../../core/source.ts";
import { patternWarnings, toFallback, toItems } from "./items.ts";
import type { Lists } from "./lists.ts";
import { Upstream } from "./upstream.ts";

/** Connects to another MCP server, and gives what it offers as a source that follows its changes. */
export async function connectUpstream(location: ServerLocation, log: Logger): Promise<Source> {
  const upstream = new Upstream(location, log);
  const { server } = await upstream.connect().catch((error: unknown) => {
    throw new SetupError(messageOf(error), { cause: error });
  });
  const warned = new Set<string>();
  let converted = convert();

  function convert(): ReturnType<typeof toItems> & { from: Lists } {
    for (const warning of patternWarnings(upstream)) {
      if (!warned.has(warning)) log("warn", warning);
      warned.add(warning);
    }
    return { from: upstream.lists, ...toItems(upstream) };
  }

  function current(): typeof converted {
    if (converted.from !== upstream.lists) converted = convert();
    return converted;
  }

  return {
    name: server.name,
    version: server.version,
    instructions: server.instructions,
    get items() {
      return current().items;
    },
    get problems() {
      return current().problems;
    },
    get listedTools() {
      return upstream.lists.tools;
    },
    fallbacks: server.capabilities["resources"] ? [toFallback(upstream)] : [],
    onChange: (listener) => void (upstream.onChange = listener),
    watch: (uri, share) => upstream.watch(uri, share),
    close: () => upstream.close(),
  };
}
