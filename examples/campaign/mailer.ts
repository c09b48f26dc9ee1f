import { appendFile, mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";

export interface Mailer {
  subscribers(list: string): Promise<string[]>;
  /** Like a real provider, it ignores a request whose key it has seen. */
  send(message: { to: readonly string[]; subject: string }, key: string): Promise<void>;
  bounces(): Promise<string[]>;
}

/** A stand-in for a mail provider, which writes to a file instead. */
export async function openMailer(folder: string): Promise<Mailer> {
  await mkdir(folder, { recursive: true });
  const outbox = join(folder, "outbox.jsonl");
  const sent = async (): Promise<{ key: string; to: string[] }[]> =>
    (await readFile(outbox, "utf8").catch(() => "")).split("\n").flatMap((line) => (line ? JSON.parse(line) : []));
  return {
    subscribers: async (list) => Array.from({ length: 250 }, (_, index) => `${list}${index + 1}@example.com`),
    async send(message, key) {
      if (!(await sent()).some((earlier) => earlier.key === key))
        await appendFile(outbox, `${JSON.stringify({ key, ...message })}\n`);
    },
    bounces: async () => (await sent()).flatMap(({ to }) => to.filter((address) => address.includes("13@"))),
  };
}
