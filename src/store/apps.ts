// Several apps can share a store. Each row belongs to one of them, by an id that the app's name leads to.
import { randomId } from "../core/crypto.ts";
import type { Logger } from "../core/log.ts";
import type { Query, StoreLocation } from "./database.ts";

/** An app, as it is added to a store. */
interface AppRegistration {
  readonly name: string;
  /** Whether the app has given itself that name. */
  readonly isNamed: boolean;
  /** The names of its tools, if all of them are known. */
  readonly tools: readonly string[] | undefined;
}

export interface AppRow {
  readonly id: string;
  readonly name: string;
}

/** The name of the state that no app has taken yet: that of a store of format 1, or grants made before any server ran. */
export const UNCLAIMED = "";
/** The id of a store's first app, which is also the default of each `app` column. */
export const FIRST_APP = "";

/** Whether `row` is the app with this name, or one of that app's deployments. */
export function isDeploymentOf(row: AppRow, name: string): boolean {
  return row.name === name || row.name.replace(/ \([\w-]+\)$/, "") === name;
}

/** Returns a query function in which `:app` stands for the app's id. */
export function scopedTo(id: string, query: Query): Query {
  const literal = `'${id}'`;
  return (sql, ...params) => query(sql.replaceAll(":app", literal), ...params);
}

export class AppTable {
  readonly #query: Query;

  constructor(query: Query) {
    this.#query = query;
  }

  list(): Promise<AppRow[]> {
    return this.#query("SELECT id, name FROM toolwright_apps ORDER BY name");
  }

  /** Returns the names of the tools that an app has tasks, grants or consent requests for. */
  async toolsOf(id: string): Promise<string[]> {
    const fromConsents = "SELECT substr(tool, length(app) + 1) AS tool FROM";
    const sql = `SELECT tool FROM toolwright_tasks WHERE app = ?
      UNION ${fromConsents} toolwright_grants WHERE app = ?
      UNION ${fromConsents} toolwright_consent_requests WHERE app = ?`;
    return (await this.#query<{ tool: string }>(sql, id, id, id)).map(({ tool }) => tool);
  }

  /** Returns the app's id, and adds the app if it is new to the store. Any number of processes may do this at once. */
  async register(app: AppRegistration, location: StoreLocation, log: Logger): Promise<string> {
    const { name } = app;
    const known = await this.#idOf(name);
    if (known !== undefined) return known;

    // A default store is in the project's own folder. An app with no name of its own keeps it when the folder or
    // the package is renamed, and when the app is given a name.
    const isProvisional = Number(location.isDefault && !app.isNamed);
    const take = "UPDATE toolwright_apps SET name = ?, is_provisional = ? WHERE";
    if (location.isDefault) await this.#query(`${take} is_provisional = 1`, name, isProvisional);
    if (await this.#mayClaim(app, location)) {
      const isNew = "NOT EXISTS (SELECT 1 FROM toolwright_apps WHERE name = ?)";
      await this.#query(`${take} name = ? AND ${isNew}`, name, isProvisional, UNCLAIMED, name);
    }
    const add = "INSERT INTO toolwright_apps (id, name, is_provisional) VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
    const added = await this.#query(`${add} RETURNING id`, randomId(8), name, isProvisional);
    if (added.length > 0) await this.#warnOfPossibleRename(name, app.tools ?? [], log);
    return (await this.#idOf(name))!;
  }

  /** Gives the state of the app `from` to the app `to`. If `to` has state already, `from` gets that, so none is lost. */
  async rename(from: string, to: string): Promise<void> {
    // Names must be unique after each update, so the two are swapped through a temporary third name.
    const spare = randomId();
    const set = "UPDATE toolwright_apps SET name = ?, is_provisional = 0 WHERE name = ?";
    await this.#query(set, spare, to);
    await this.#query(set, to, from);
    await this.#query(set, from, spare);
  }

  async #idOf(name: string): Promise<string | undefined> {
    return (await this.#query<AppRow>("SELECT id FROM toolwright_apps WHERE name = ?", name))[0]?.id;
  }

  /** Whether an app may take the unclaimed state. In a store that was named, the only evidence is the tools in that state. */
  async #mayClaim({ tools }: AppRegistration, { isDefault, deployment }: StoreLocation): Promise<boolean> {
    const id = await this.#idOf(UNCLAIMED);
    if (id === undefined) return false;
    const used = isDefault ? [] : await this.toolsOf(id);
    if (used.length === 0) return true;
    // All deployments of an app have the same tools.
    if (deployment !== undefined) return false;
    return tools === undefined || haveInCommon(used, tools);
  }

  /** Warns if a new app has the same tools as a stored one. Only the operator knows whether it is the same app, renamed. */
  async #warnOfPossibleRename(name: string, tools: readonly string[], log: Logger): Promise<void> {
    for (const other of await this.list()) {
      if (other.name === name || !haveInCommon(await this.toolsOf(other.id), tools)) continue;
      const fix = `If that is this app under an earlier name, run: toolwright migrate --rename-from ${JSON.stringify(other.name)}`;
      log(
        "warn",
        `The app "${name}" is new to its store, and leaves the tasks and grants of "${other.name}" alone. ${fix}`,
      );
    }
  }
}

function haveInCommon(some: readonly string[], others: readonly string[]): boolean {
  const names = new Set(others);
  return some.some((name) => names.has(name));
}
