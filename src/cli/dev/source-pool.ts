import type { ManifestLocation, ServerLocation } from "../../core/location.ts";
import type { Source } from "../../core/source.ts";
import { toPlace } from "../../sources/manifest/place.ts";
import { stampOf } from "./watcher.ts";

/** Keeps manifests and other servers open from one load to the next, so that saving a tool does not restart them. */
export class KeptSources {
  /** The manifests on this machine that have been asked for. */
  readonly files = new Set<string>();
  readonly #open = new Map<string, { source: Source; holders: number }>();

  /** Each load closes its sources when it is done with. One is really closed when its last holder has. */
  readonly through = async <Place extends ManifestLocation | ServerLocation>(
    location: Place,
    open: (location: Place) => Promise<Source>,
  ): Promise<Source> => {
    const place = "manifest" in location ? toPlace(String(location.manifest), process.cwd()) : undefined;
    const file = typeof place === "string" ? place : undefined;
    const key = JSON.stringify([location, file && stampOf(file)]);
    // It was trusted when the server started, and what has been saved since is its author's work.
    const isEdited = file !== undefined && this.files.has(file);
    if (file) this.files.add(file);

    const kept =
      this.#open.get(key) ?? this.#keep(key, await open(isEdited ? { ...location, trustChanged: true } : location));
    kept.holders++;
    return kept.source;
  };

  #keep(key: string, source: Source): { source: Source; holders: number } {
    const [kept, close] = [{ source, holders: 0 }, source.close?.bind(source)];
    source.close = async () => {
      if (--kept.holders > 0) return;
      this.#open.delete(key);
      await close?.();
    };
    this.#open.set(key, kept);
    return kept;
  }
}
