import { permits } from "../../access/rules.ts";
import { isUser, type User } from "../../core/access.ts";
import { withTimeout } from "../../core/async.ts";
import { inUnits } from "../../core/units.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { ToolEntry } from "../catalog/entries.ts";
import { VisibleCatalog } from "../catalog/visible-catalog.ts";
import type { RuntimeDeps } from "../deps.ts";
import { restoreArguments, type RestoredArguments } from "./arguments.ts";
import type { StoredCall } from "./start.ts";

interface Standing {
  readonly user?: User;
  /** Why the task may not go on. */
  readonly refusal?: string | undefined;
}

/** A stored call's user and arguments, as today's code has them. If this throws, the task is deferred. */
export async function restoreCall(
  deps: RuntimeDeps,
  catalog: Catalog,
  entry: ToolEntry,
  call: StoredCall,
): Promise<Standing & RestoredArguments> {
  const { timeout } = deps.limits;
  const restore = async (): Promise<Standing & RestoredArguments> => ({
    ...(await standingOf(deps, catalog, entry, call)),
    ...(await restoreArguments(entry.arguments, call)),
  });
  const restored = await withTimeout(timeout, restore());
  if (restored) return restored;
  throw new Error(`The app's services, its loadUser or the check of the arguments took over ${inUnits(timeout)}.`);
}

async function standingOf(
  deps: RuntimeDeps,
  catalog: Catalog,
  entry: ToolEntry,
  { userId, remote }: StoredCall,
): Promise<Standing> {
  await deps.services.of(entry.app);
  const { loadUser } = catalog.app.config;
  const denied = `The task was stopped, because its caller may no longer use ${entry.name}.`;
  if (userId === undefined)
    return { refusal: permits(entry.rules, undefined, entry.subject, deps.log) ? undefined : denied };
  // `allow` was asked when the call was made, and cannot be asked about an id alone.
  if (!loadUser) return { user: { id: userId } };
  const user = await loadUser(userId, await deps.services.of(catalog.app));
  if (!isUser(user)) return { refusal: "The task was stopped, because its user no longer exists." };
  return { user, refusal: VisibleCatalog.isOpenTo(catalog, entry, { user, remote }, deps.log) ? undefined : denied };
}
