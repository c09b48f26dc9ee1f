// Reaches a Worker's D1 database through Cloudflare's HTTP API, for the commands that operate a store. A request for each
// query is too slow for a server, which uses its binding.
import { messageOf, SetupError } from "../../core/errors.ts";
import { getOwn } from "../../core/json.ts";
import type { StoreDriver, StoreLocation, Value } from "../../store/database.ts";
import { openD1, type D1Binding } from "../../store/drivers/d1.ts";
import { UsageError } from "../terminal.ts";

const API = "https://api.cloudflare.com/client/v4";
const ADDRESS = /^d1:\/\/([\da-f]{32})\/([\da-f-]{32,36})$/i;
const TIMEOUT_MS = 60_000;

interface ApiQuery {
  readonly sql: string;
  readonly params: readonly string[];
}

/** Returns the location of a store that is named as `d1://ACCOUNT_ID/DATABASE_ID`, and undefined for any other. */
export function locateD1(flag: string | undefined): StoreLocation | undefined {
  const address = (flag ?? process.env["TOOLWRIGHT_STORE"] ?? "").trim();
  if (!/^d1:/i.test(address)) return undefined;
  if (!ADDRESS.test(address))
    throw new UsageError(
      'Name a D1 database as d1://ACCOUNT_ID/DATABASE_ID. "wrangler whoami" and "wrangler d1 list" show the ids.',
    );
  return { address, label: address, isPostgres: false, isDefault: false, isBinding: true };
}

export function d1Driver({ address }: StoreLocation): StoreDriver {
  const { CLOUDFLARE_API_TOKEN: token, CLOUDFLARE_API_BASE_URL: api } = process.env;
  if (!token?.trim())
    throw new SetupError('To reach D1, set CLOUDFLARE_API_TOKEN to a token with the permission "D1 Edit".');
  const [, account, database] = ADDRESS.exec(address)!;
  const url = `${api || API}/accounts/${account}/d1/database/${database}/query`;
  const send = (body: ApiQuery | { batch: ApiQuery[] }): Promise<unknown[]> => post(url, token.trim(), body);

  const binding: D1Binding = {
    prepare: (sql) => ({
      bind(...params) {
        const query = toApiQuery(sql, params);
        return { query, all: async () => ({ results: await send(query) }) };
      },
    }),
    batch: (statements) => send({ batch: statements.map((statement) => getOwn(statement, "query") as ApiQuery) }),
  };
  // A command waits for no event.
  return { exists: () => true, connect: async () => ({ ...openD1(binding), async watchEvents() {} }) };
}

/** The API is documented to take only strings as parameters, so numbers and null are written into the statement. */
function toApiQuery(sql: string, params: readonly Value[]): ApiQuery {
  const rest = [...params];
  return {
    sql: sql.replaceAll("?", (mark) => {
      const value = rest.shift();
      return typeof value === "string" ? mark : `(${JSON.stringify(value)})`;
    }),
    params: params.filter((value) => typeof value === "string"),
  };
}

/** Returns the rows of the first statement. */
async function post(url: string, token: string, body: object): Promise<unknown[]> {
  const response = await fetch(url, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch((error: unknown) => {
    // The error for a token that cannot be a header quotes it.
    const reason = messageOf(getOwn(error, "cause") ?? error).replaceAll(token, "CLOUDFLARE_API_TOKEN");
    throw new SetupError(`Cloudflare's API cannot be reached: ${reason}`);
  });
  const reply: unknown = await response.json().catch(() => undefined);
  const rows = getOwn(getOwn(getOwn(reply, "result"), 0), "results");
  if (getOwn(reply, "success") === true) return Array.isArray(rows) ? rows : [];
  const reasons = [getOwn(reply, "errors") ?? []].flat().map((error) => String(getOwn(error, "message")));
  throw new SetupError([`Cloudflare's API answered ${response.status}`, ...reasons].join(": "));
}
