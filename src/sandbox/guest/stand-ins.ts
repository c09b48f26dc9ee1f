import type { GuestDeps } from "./host.ts";

type Method = (this: unknown, ...args: unknown[]) => unknown;

/**
 * Tells the host when a script reads a stand-in character by character, as it does to sign with it. That only improves
 * the error for such a script: one that avoids these methods still has nothing but the stand-in.
 */
export function standInLibrary({ host }: GuestDeps): { watch(name: string, standIn: string): void } {
  /** The names of secrets, by stand-in. */
  const watched = new Map<string, string>();

  const report = (isRead: (standIn: string) => boolean): void => {
    for (const [standIn, name] of watched) {
      if (!isRead(standIn)) continue;
      watched.delete(standIn);
      host("standInRead", name);
    }
  };

  const reportWhole = (text: unknown): void => {
    if (typeof text === "string") report((standIn) => text.includes(standIn));
  };

  const observe = (
    owner: object,
    key: PropertyKey,
    after: (self: unknown, first: unknown, result: unknown) => void,
  ) => {
    const original = Reflect.get(owner, key) as Method;
    const value: Method = function (...args) {
      const result = original.apply(this, args);
      after(this, args[0], result);
      return result;
    };
    Object.defineProperty(owner, key, { value, writable: true, configurable: true });
  };

  // A loop over a stand-in passes its "@". Searching the whole text at each step would take quadratic time.
  for (const method of ["charCodeAt", "codePointAt", "charAt"]) {
    observe(String.prototype, method, (text, index, result) => {
      if (result !== 64 && result !== "@") return;
      report((standIn) => String(text).startsWith(standIn, Number(index) - standIn.indexOf("@")));
    });
  }
  observe(String.prototype, "split", (text, separator) => reportWhole(separator === "" ? text : undefined));
  observe(String.prototype, Symbol.iterator, reportWhole);
  observe(TextEncoder.prototype, "encode", (_encoder, text) => reportWhole(text));

  return { watch: (name, standIn) => void watched.set(standIn, name) };
}
