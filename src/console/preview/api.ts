import { SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import { servedViewOf } from "../../features/views/resource.ts";
import type { CallRequest } from "../../runtime/call/request.ts";
import type { ListedTool } from "../../runtime/catalog/visible-catalog.ts";
import type { ObservedCall, Runtime } from "../../runtime/runtime.ts";
import type { CallHistory } from "../call-history.ts";
import { PageRequest } from "../page-request.ts";
import type { Handlers } from "../protocol.ts";
import type { Preview, PreviewApi } from "./protocol.ts";
import { openSandbox, policyFor, withReports } from "./sandbox.ts";

/** `start` starts a call as the console does, and returns its id. */
export function createPreviewApi(
  runtime: Runtime,
  history: CallHistory,
  start: (call: ObservedCall, request: CallRequest) => number,
): Pick<Handlers, keyof PreviewApi> {
  let sandbox: Promise<string> | undefined;

  async function documentOf(
    { entry, listing }: ListedTool,
    request: CallRequest,
  ): Promise<{ html: string; ui: unknown } | undefined> {
    const own = servedViewOf(entry);
    if (own) return { html: own.html, ui: own.meta.ui };
    // A wrapped server's view, or one whose metadata is written by hand, is read as a host reads it.
    const uri = getOwn(listing._meta?.["ui"], "resourceUri");
    if (typeof uri !== "string") return undefined;
    const [content] = (await runtime.readResource(uri, request)).contents;
    if (!content) return undefined;
    const listed = runtime.visibleTo(request.principal).resource(uri)?.listing;
    const ui = getOwn(getOwn(content, "_meta"), "ui") ?? listed?._meta?.["ui"] ?? {};
    return { html: "text" in content ? content.text : Buffer.from(content.blob, "base64").toString(), ui };
  }

  return {
    async view({ call }) {
      const record = history.get(call);
      if (record?.call.kind !== "tool") return null;
      const request = new PageRequest(record.principal);
      const tool = runtime.visibleTo(request.principal).tool(record.call.name);
      const document = tool && (await documentOf(tool, request));
      if (!document) return null;
      sandbox ??= openSandbox();
      const ui = document.ui as Preview["ui"];
      const html = withReports(document.html);
      return { sandbox: await sandbox, tool: tool.listing, html, policy: policyFor(ui.csp), ui };
    },

    startFromView({ call, kind, name, args }) {
      const record = history.get(call);
      if (!record) throw new SetupError("That call is no longer kept.");
      const request = new PageRequest(record.principal);
      // The bridge passes on every call, so it is for the host to refuse those that are for the model alone.
      const tool = kind === "tool" ? runtime.visibleTo(request.principal).tool(name) : undefined;
      const visibility = getOwn(tool?.listing._meta?.["ui"], "visibility");
      if (Array.isArray(visibility) && !visibility.includes("app"))
        throw new SetupError(`A view may not call ${name}, whose "visibility" leaves out "app".`);
      return start({ kind, name, args }, request);
    },
  };
}
