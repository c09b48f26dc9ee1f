import { randomId } from "../core/crypto.ts";
import type { Query } from "./database.ts";

/** Returns the app's secret key of that name. The first process that asks creates it, and all others get the same one. */
export async function sharedKey(query: Query, name: string): Promise<string> {
  const select = "SELECT secret FROM toolwright_keys WHERE name = :app || ?";
  const [found] = await query<{ secret: string }>(select, name);
  if (found) return found.secret;
  const insert = "INSERT INTO toolwright_keys (name, secret) VALUES (:app || ?, ?) ON CONFLICT (name) DO NOTHING";
  await query(insert, name, randomId(32));
  const [made] = await query<{ secret: string }>(select, name);
  return made!.secret;
}
