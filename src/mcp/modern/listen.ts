import { listNames } from "../../core/context.ts";
import { metaKeys } from "../../core/protocol.ts";
import { completeResult } from "../convert.ts";
import type { Exchange } from "../exchange.ts";
import type { Extension, MethodContext } from "../extension.ts";
import { invalidParams, invalidRequest, objectParam, type Params } from "../jsonrpc.ts";
import { byNormalUri, checkSubscriptions, toNotification } from "../notifications.ts";

/** Serves `subscriptions/listen`. It resolves once the exchange's token is cancelled, by the client or by a shutdown. */
export async function listen(
  exchange: Exchange,
  context: MethodContext,
  extensions: readonly Extension[],
): Promise<object> {
  const { runtime, request } = context;
  if (!exchange.streams) throw invalidRequest("subscriptions/listen needs Accept: text/event-stream.", 406);
  const filter = objectParam(exchange.request.params, "notifications");
  const uris = stringsIn(filter, "resourceSubscriptions", "URIs");
  const lists = listNames.filter((list) => filter[`${list}ListChanged`] === true);
  const resources = byNormalUri(checkSubscriptions(uris ?? []).filter((uri) => runtime.watch(uri, request.principal)));
  const pending = extensions
    .map((extension) => extension.subscribe?.(filter, context))
    .filter((one) => one !== undefined);
  // This awaits only if it must, so that a change which the client's very next request causes is not missed.
  const subscriptions = pending.length > 0 ? await Promise.all(pending) : [];

  const _meta = { [metaKeys.subscriptionId]: exchange.request.id };
  const notify = (method: string, params?: object): void => exchange.notify(method, { ...params, _meta });
  const notifications = Object.assign(
    Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true])),
    { resourceSubscriptions: uris },
    ...subscriptions.map(({ accepted }) => accepted),
  ) as object;
  notify("notifications/subscriptions/acknowledged", { notifications });

  const stops = subscriptions.map((subscription) => subscription.start(notify));
  const unsubscribe = runtime.subscribe((change) => {
    const notification = toNotification(change, { lists, resources });
    if (notification) notify(notification.method, notification.params);
  });
  await new Promise((resolve) => exchange.cancellation.onCancel(resolve));
  for (const stop of [unsubscribe, ...stops]) stop();
  return completeResult({ _meta }, context);
}

/** Reads an optional list of strings from a filter. `what` says in the error what they are. */
export function stringsIn(filter: Params, name: string, what: string): string[] | undefined {
  const list = filter[name];
  if (list === undefined || (Array.isArray(list) && list.every((item) => typeof item === "string"))) return list;
  throw invalidParams(`"${name}" must be a list of ${what}.`);
}
