// The messages of a view's preview. The page bundles this file, so it imports only types.
import type { ViewCsp } from "../../core/view.ts";

/** The preview's part of the console's API. `call` is the call whose view is shown. */
export interface PreviewApi {
  /** Returns the view of a call's tool as it is now, or null if the tool has none. */
  view(request: { call: number }): Preview | null;
  /** Starts a call that the view has asked for, as the same caller, and returns its id. */
  startFromView(request: {
    call: number;
    kind: "tool" | "resource";
    name: string;
    args: Record<string, unknown>;
  }): number;
}

export interface Preview {
  /** The address of the frame that holds the view, which has an origin of its own. */
  readonly sandbox: string;
  /** The tool as clients are listed it. */
  readonly tool: { readonly name: string };
  readonly html: string;
  /** The content security policy that a strict host makes of `ui.csp`. */
  readonly policy: string;
  readonly ui: {
    readonly csp?: ViewCsp;
    readonly permissions?: object;
    readonly prefersBorder?: boolean;
  };
}

/** What the sandbox tells the page beside the messages of MCP Apps. A view can forge these, so they are only shown. */
export type SandboxReport =
  | { readonly report: "violation"; readonly directive: string; readonly blocked: string }
  | { readonly report: "error"; readonly message: string };
