import { latestVersion } from "../../store/migrations.ts";
import { withStore, type StoreFlags } from "../open/store.ts";
import { print } from "../terminal.ts";

export default function migrate(flags: StoreFlags & { check?: boolean }): Promise<void> {
  return withStore(flags, async ({ store, tasks }) => {
    const { label } = store.location;
    const found = flags.check ? await store.version() : (await store.open()).found;
    if (!flags.check) await tasks.open();
    if (found === latestVersion) return print(`${label} is up to date (format ${found}).`);
    if (!flags.check) return print(`Migrated ${label} from format ${found} to ${latestVersion}.`);
    print(`${label} is at format ${found}, and needs migrating to ${latestVersion}.`);
    process.exitCode = 1;
  });
}
