import { SetupError } from "../../core/errors.ts";
import { UNCLAIMED } from "../../store/apps.ts";
import { latestVersion } from "../../store/migrations.ts";
import { withStores, type OpenStore, type StoreFlags } from "../open/store.ts";
import { print, UsageError } from "../terminal.ts";

export default function migrate(flags: StoreFlags & { check?: boolean; renameFrom?: string }): Promise<void> {
  if (flags.renameFrom !== undefined) return rename(flags.renameFrom, flags);
  return withStores(flags, (open) => bringUpToDate(open, flags.check === true));
}

async function bringUpToDate({ store, tasks }: OpenStore, isCheck: boolean): Promise<void> {
  const { label } = store.location;
  const found = isCheck ? await store.version() : (await store.open()).found;
  // A Worker has no tasks.
  if (!isCheck && !store.location.isBinding) await tasks.open();
  if (found === latestVersion) return print(`${label} is up to date (format ${found}).`);
  if (!isCheck) return print(`Migrated ${label} from format ${found} to ${latestVersion}.`);
  print(`${label} is at format ${found}, and needs migrating to ${latestVersion}.`);
  process.exitCode = 1;
}

async function rename(from: string, flags: StoreFlags): Promise<void> {
  let isFound = false;
  await withStores(flags, async ({ store, app }) => {
    if (app === UNCLAIMED) throw new UsageError("Run this in the app's project, or give its new name with --app.");
    if (app === from) throw new UsageError(`The app is named "${app}" already.`);
    const names = store.exists ? (await store.apps.list()).map(({ name }) => name) : [];
    if (!names.includes(from)) return;
    isFound = true;
    await store.apps.rename(from, app);
    print(
      `The state of "${from}" in ${store.location.label} is now that of "${app}". Restart its servers and workers.`,
    );
    if (names.includes(app)) print(`What "${app}" had stored until now is kept under the name "${from}".`);
  });
  if (!isFound) throw new SetupError(`The store has no app "${from}".`);
}
