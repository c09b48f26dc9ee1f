// The client that a view imports. It runs in the host's frame, and travels with every view, so it has no dependencies.
import type { Tool } from "../core/tool.ts";
import { openChannel } from "./channel.ts";
import { applyHostContext, interceptLinks, showNotices, watchHeight } from "./page.ts";
import { SETTINGS_NAME, type ViewSettings } from "./protocol.ts";
import { readResult, type SentResult } from "./result.ts";
import type { DisplayMode, HostCapabilities, HostContext, Snapshot, View } from "./types.ts";

export type { ViewContent, ViewResult } from "./result.ts";
export type { ArgsOf, DataOf, DisplayMode, HostCapabilities, HostContext, Snapshot, View } from "./types.ts";

const PROTOCOL_VERSION = "2026-01-26";
const HANDSHAKE_WAIT_MS = 10_000;
const NO_RESULT = readResult({});
/** Each script of an HTML file has its own copy of this module, and all of them share one connection. */
const SHARED = Symbol.for(SETTINGS_NAME);

/**
 * Connects a view to its host, and returns at once. Every call returns the same connection. It also applies the host's
 * theme, and keeps the frame as high as its content.
 *
 * @example
 * ```ts
 * import { connect } from "toolwright/view";
 * import type board from "./board.ts";
 *
 * const view = connect<typeof board>();
 * view.subscribe(({ data }) => {
 *   if (data) document.getElementById("root")!.textContent = `${data.tickets.length} tickets`;
 * });
 * ```
 */
export function connect<Of extends Tool = Tool, State extends object = Record<string, unknown>>(): View<Of, State> {
  const shared = globalThis as { [SHARED]?: unknown };
  shared[SHARED] ??= createView();
  return shared[SHARED] as View<Of, State>;
}

function createView(): View {
  const element = document.querySelector<HTMLMetaElement>(`meta[name=${SETTINGS_NAME}]`);
  const settings = JSON.parse(element?.content ?? "{}") as ViewSettings;
  const listeners = new Set<(snapshot: Snapshot) => void>();
  const teardownListeners = new Set<() => unknown>();
  let snapshot: Snapshot = {
    ...NO_RESULT,
    status: "waiting",
    args: {},
    error: undefined,
    theme: "light",
    host: {},
    capabilities: {},
    state: undefined,
  };
  const checkNotices = showNotices(() => snapshot);

  function update(change: Partial<Snapshot>): void {
    snapshot = { ...snapshot, ...change };
    checkNotices();
    for (const listener of listeners) {
      try {
        listener(snapshot);
      } catch (error) {
        reportError(error);
      }
    }
  }

  function onHostContext(change: HostContext): void {
    applyHostContext(change);
    const state = "viewState" in change ? ((change["viewState"] ?? undefined) as Snapshot["state"]) : snapshot.state;
    update({ host: { ...snapshot.host, ...change }, theme: change.theme ?? snapshot.theme, state });
  }

  function onResult(sent: SentResult): void {
    const result = readResult(sent);
    let error: string | undefined;
    if (sent.isError) error = result.text || "The call failed.";
    else if (settings.hasOutput && result.data === undefined)
      error = `The host did not pass this view its data.\n${result.text}`.trim();
    update({ ...result, error, status: error === undefined ? "done" : "failed" });
  }

  const onInput =
    (status: Snapshot["status"]) =>
    ({ arguments: args = {} }: { arguments?: Snapshot["args"] }): void =>
      // An input that comes after the result does not take the result away.
      update(snapshot.status === "waiting" ? { args, status } : { args });

  const channel = openChannel({
    "ui/notifications/tool-input-partial": onInput("waiting"),
    "ui/notifications/tool-input": onInput("running"),
    "ui/notifications/tool-result": onResult,
    "ui/notifications/tool-cancelled": ({ reason }: { reason?: string }) =>
      update({ status: "cancelled", error: reason || "The call was cancelled." }),
    "ui/notifications/host-context-changed": onHostContext,
    "ui/resource-teardown": () => Promise.allSettled([...teardownListeners].map(async (listener) => listener())),
    ping() {},
  });

  async function shakeHands(): Promise<void> {
    const fail = (error: string): void => update({ status: "failed", error });
    const timer = setTimeout(fail, HANDSHAKE_WAIT_MS, "No host has answered this view.");
    const { hostCapabilities = {}, hostContext = {} } = await channel
      .request<{ hostCapabilities?: HostCapabilities; hostContext?: HostContext }>("ui/initialize", {
        protocolVersion: PROTOCOL_VERSION,
        appInfo: { name: SETTINGS_NAME, version: "1" },
        appCapabilities: { availableDisplayModes: settings.displayModes ?? ["inline"] },
      })
      .finally(() => clearTimeout(timer));
    snapshot = { ...snapshot, capabilities: hostCapabilities, status: "waiting", error: undefined };
    onHostContext(hostContext);
    channel.notify("ui/notifications/initialized", {});
    watchHeight((height) => channel.notify("ui/notifications/size-changed", { height }));
  }
  const ready = shakeHands();
  ready.catch(({ message }: Error) => update({ status: "failed", error: message }));

  async function request<Result>(method: string, params: object): Promise<Result> {
    await ready;
    return channel.request(method, params);
  }

  /** Sends a request that a host need not support. One that does not may never answer, so it is not asked. */
  async function requestOptional(capability: string, action: string, method: string, params: object): Promise<void> {
    await ready;
    if (!snapshot.capabilities[capability]) throw new Error(`This host cannot ${action}.`);
    const { isError } = await request<{ isError?: boolean }>(method, params);
    if (isError) throw new Error(`The host refused to ${action}.`);
  }

  const view: View = {
    getSnapshot: () => snapshot,
    subscribe(listener) {
      listeners.add(listener);
      listener(snapshot);
      return () => void listeners.delete(listener);
    },
    async call(name, args) {
      const sent = await request<SentResult>("tools/call", { name, arguments: args });
      const result = readResult(sent);
      if (sent.isError) throw new Error(result.text || `${name} failed.`);
      return result as never;
    },
    readResource: async (uri) => (await request<{ contents: never }>("resources/read", { uri })).contents,
    sendMessage: (text) =>
      requestOptional("message", "send a message", "ui/message", { role: "user", content: [{ type: "text", text }] }),
    updateModelContext: (text) =>
      requestOptional("updateModelContext", "update the model's context", "ui/update-model-context", {
        content: [{ type: "text", text }],
      }),
    openLink: (url) => requestOptional("openLinks", "open a link", "ui/open-link", { url }),
    download: (name, file) =>
      requestOptional("downloadFile", "download a file", "ui/download-file", {
        contents: [{ type: "resource", resource: { uri: `file:///${encodeURIComponent(name)}`, ...file } }],
      }),
    async requestDisplayMode(mode) {
      await ready;
      const { displayMode = "inline", availableDisplayModes } = snapshot.host;
      if (availableDisplayModes && !availableDisplayModes.includes(mode)) return displayMode;
      const chosen = (await request<{ mode: DisplayMode }>("ui/request-display-mode", { mode })).mode;
      onHostContext({ displayMode: chosen });
      return chosen;
    },
    async saveState(state) {
      update({ state });
      await ready;
      const { viewState } = snapshot.capabilities;
      if (!viewState || viewState.readOnly) return false;
      await request("ui/set-view-state", { state });
      return true;
    },
    onTeardown(listener) {
      teardownListeners.add(listener);
      return () => void teardownListeners.delete(listener);
    },
    close: () => void ready.then(() => channel.notify("ui/notifications/request-teardown", {})),
    request,
  };
  interceptLinks((url) => void view.openLink(url));
  return view;
}
