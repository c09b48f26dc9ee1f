import { lookup as systemLookup, type LookupAddress, type LookupAllOptions } from "node:dns";
import type { LookupFunction } from "node:net";
import { Agent, fetch } from "undici";
import type { Transport } from "./network.ts";
import { checkAddresses } from "./rules.ts";

type Resolver = (
  name: string,
  options: LookupAllOptions,
  done: (error: NodeJS.ErrnoException | null, addresses: LookupAddress[]) => void,
) => void;

/** Opens the real network. No proxy is used, because its DNS answers could not be checked. */
export function openTransport(): Transport {
  // A request has its own time limit, which may be longer than undici's five minutes.
  const untimed = { headersTimeout: 0, bodyTimeout: 0 };
  const guarded = new Agent({ ...untimed, connect: { lookup: guardedLookup(systemLookup) } });
  const open = new Agent(untimed);
  return {
    send: ({ url, ...init }, { signal, isAllowedHost }) =>
      fetch(url, { ...init, signal, redirect: "manual", dispatcher: isAllowedHost ? open : guarded }),
    close: () => Promise.all([guarded.destroy(), open.destroy()]),
  };
}

/** Checks the DNS answer that the socket then connects to, which prevents DNS rebinding. */
export function guardedLookup(resolve: Resolver): LookupFunction {
  return (name, options, done) =>
    resolve(name, { ...options, all: true }, (error, found) => {
      try {
        if (error) throw error;
        checkAddresses(
          name,
          found.map(({ address }) => address),
        );
      } catch (failure) {
        return done(failure as Error, []);
      }
      if (options.all) done(null, found);
      else done(null, found[0]!.address, found[0]!.family);
    });
}
