import { listNames } from "../../core/notify.ts";
import type { Task } from "../../runtime/tasks/index.ts";
import { checkSubscriptions, toNotification } from "../changes.ts";
import type { Exchange } from "../exchange.ts";
import { invalidParams, invalidRequest, objectParam, type Params } from "../jsonrpc.ts";
import { encodeResult } from "../results.ts";
import { metaKeys } from "../revisions.ts";
import type { Scope } from "../scope.ts";
import { declaresTasks, detailTask, observeTask, tasksNeeded } from "../task/shapes.ts";

/** Serves `subscriptions/listen`, until its client leaves or the returned function is called. */
export function listen(exchange: Exchange, scope: Scope, onEnd: () => void): () => void {
  const { runtime, caller } = scope;
  if (!exchange.streams) throw invalidRequest("subscriptions/listen needs Accept: text/event-stream.", 406);
  const filter = objectParam(exchange.request.params, "notifications");
  const uris = stringsIn(filter, "resourceSubscriptions", "URIs");
  const taskIds = stringsIn(filter, "taskIds", "ids");
  if (taskIds && !declaresTasks(scope)) throw tasksNeeded('"taskIds"');
  const lists = listNames.filter((list) => filter[`${list}ListChanged`] === true);
  const resources = new Set(checkSubscriptions(uris ?? []).filter((uri) => runtime.watch(uri, caller)));
  const lookups = taskIds && checkSubscriptions(taskIds).map((id) => runtime.tasks.get(id, caller).catch(() => []));

  const _meta = { [metaKeys.subscriptionId]: exchange.request.id };
  let stops: (() => void)[] | undefined = [];
  const begin = (tasks?: readonly Task[]): void => {
    const notifications = {
      ...Object.fromEntries(lists.map((list) => [`${list}ListChanged`, true])),
      resourceSubscriptions: uris,
      taskIds: tasks?.map(({ id }) => id),
    };
    exchange.notify("notifications/subscriptions/acknowledged", { _meta, notifications });
    const sendTask = (task: Task): void =>
      exchange.notify("notifications/tasks", { ...detailTask(task, scope), _meta });
    stops?.push(
      runtime.subscribe((change) => {
        const notification = toNotification(change, { lists, resources });
        if (notification) exchange.notify(notification.method, { ...notification.params, _meta });
      }),
      ...(tasks ?? []).map((task) => observeTask(task, scope, sendTask)),
    );
  };
  const end = (): void => {
    for (const stop of stops ?? []) stop();
    stops = undefined;
    onEnd();
    exchange.resolve(encodeResult(scope, { _meta }));
  };

  if (lookups) void Promise.all(lookups).then((found) => begin(found.flat()));
  else begin();
  exchange.onAbandon = end;
  return end;
}

function stringsIn(filter: Params, name: string, what: string): string[] | undefined {
  const list = filter[name];
  if (list === undefined || (Array.isArray(list) && list.every((item) => typeof item === "string"))) return list;
  throw invalidParams(`"${name}" must be a list of ${what}.`);
}
