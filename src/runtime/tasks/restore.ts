import { permits } from "../../access/rules.ts";
import { isUser, type User } from "../../core/access.ts";
import { inUnits } from "../../core/duration.ts";
import { atMost } from "../../core/waiting.ts";
import type { Catalogue } from "../catalogue.ts";
import type { ToolEntry } from "../entries.ts";
import type { Host } from "../host.ts";
import { Offer } from "../offer.ts";
import { restoreArguments, type RestoredArguments } from "./arguments.ts";
import type { StoredCall } from "./start.ts";

interface Standing {
  readonly user?: User;
  /** Why the task may not go on. */
  readonly refusal?: string | undefined;
}

/** A stored call's user and arguments, as today's code has them. If this throws, the task is put off. */
export async function restoreCall(
  host: Host,
  catalogue: Catalogue,
  entry: ToolEntry,
  call: StoredCall,
): Promise<Standing & RestoredArguments> {
  const { timeout } = host.limits;
  const restore = async (): Promise<Standing & RestoredArguments> => ({
    ...(await standingOf(host, catalogue, entry, call)),
    ...(await restoreArguments(entry.arguments, call)),
  });
  const restored = await atMost(timeout, restore());
  if (restored) return restored;
  throw new Error(`The app's services, its loadUser or the check of the arguments took over ${inUnits(timeout)}.`);
}

async function standingOf(
  host: Host,
  catalogue: Catalogue,
  entry: ToolEntry,
  { userId, remote }: StoredCall,
): Promise<Standing> {
  await host.services.of(entry.app);
  const { loadUser } = catalogue.app.config;
  const denied = `The task was stopped, because its caller may no longer use ${entry.name}.`;
  if (userId === undefined)
    return { refusal: permits(entry.rules, undefined, entry.subject, host.log) ? undefined : denied };
  // `allow` was asked when the call was made, and cannot be asked about an id alone.
  if (!loadUser) return { user: { id: userId } };
  const user = await loadUser(userId, await host.services.of(catalogue.app));
  if (!isUser(user)) return { refusal: "The task was stopped, because its user no longer exists." };
  return { user, refusal: Offer.isOpenTo(catalogue, entry, { user, remote }, host.log) ? undefined : denied };
}
