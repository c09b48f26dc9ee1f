import { ExpiringMap } from "../../core/expiring-map.ts";
import type { Limits } from "../../core/limits.ts";

/** The memory that a slow client holds: a body that it has half sent, or a response that it has not read. */
interface Transfer {
  readonly bytes: number;
  /** Gives the client up, and frees the memory. */
  readonly drop: () => void;
}

/** By request or response. The oldest are dropped to make room, so that slow clients cannot shut the others out. */
export type Transfers = ExpiringMap<object, Transfer>;

export function createTransfers({ transferBytes, transferTimeout }: Limits): Transfers {
  return new ExpiringMap({
    ttl: transferTimeout,
    capacity: transferBytes,
    weigh: ({ bytes }) => bytes,
    onEvict: ({ drop }) => drop(),
  });
}
