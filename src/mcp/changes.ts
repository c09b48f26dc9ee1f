import type { ListName } from "../core/notify.ts";
import type { Change } from "../core/source.ts";
import { invalidParams } from "./jsonrpc.ts";

/** The changes that a client wants to hear of. */
export interface Interest {
  readonly lists: readonly ListName[];
  readonly resources: ReadonlySet<string>;
}

/** What one session or stream may hold, counting each URI's characters. */
const MAX_SUBSCRIBED = 32_768;

/** The URIs, each once. Throws if they are too many. */
export function checkSubscriptions(uris: readonly string[]): string[] {
  const unique = [...new Set(uris)];
  if (unique.reduce((size, uri) => size + uri.length + 32, 0) <= MAX_SUBSCRIBED) return unique;
  throw invalidParams("Too many resource subscriptions. Unsubscribe from some first.");
}

/** The notification for `change`, if it is of interest. */
export function toNotification(change: Change, interest: Interest): { method: string; params?: object } | undefined {
  if ("list" in change) {
    return interest.lists.includes(change.list) ? { method: `notifications/${change.list}/list_changed` } : undefined;
  }
  const uri = change.resource;
  return interest.resources.has(uri) ? { method: "notifications/resources/updated", params: { uri } } : undefined;
}
