import type { ManifestLocation, ServerLocation } from "../../core/location.ts";
import type { Source } from "../../core/source.ts";
import { toFileOrUrl } from "../../sources/manifest/file-or-url.ts";
import { stampOf } from "./watcher.ts";

/** Keeps manifests and other servers open from one load to the next, so that saving a tool does not restart them. */
export class SourcePool {
  /** The paths of the local manifests that have been opened. */
  readonly files = new Set<string>();
  readonly #open = new Map<string, { source: Source; holders: number }>();

  /** Opens a source, or reuses the open one. Each load closes its own sources, and the last to do so really closes it. */
  readonly through = async <Given extends ManifestLocation | ServerLocation>(
    location: Given,
    open: (location: Given) => Promise<Source>,
  ): Promise<Source> => {
    const place = "manifest" in location ? toFileOrUrl(String(location.manifest), process.cwd()) : undefined;
    const file = typeof place === "string" ? place : undefined;
    const key = JSON.stringify([location, file && stampOf(file)]);
    // The manifest was trusted when the server started, and later edits are its author's own.
    const isEdited = file !== undefined && this.files.has(file);
    if (file) this.files.add(file);

    const kept =
      this.#open.get(key) ?? this.#keep(key, await open(isEdited ? { ...location, trustChanged: true } : location));
    kept.holders++;
    return kept.source;
  };

  #keep(key: string, source: Source): { source: Source; holders: number } {
    const kept = { source, holders: 0 };
    const close = source.close?.bind(source);
    source.close = async () => {
      kept.holders--;
      if (kept.holders > 0) return;
      this.#open.delete(key);
      await close?.();
    };
    this.#open.set(key, kept);
    return kept;
  }
}
