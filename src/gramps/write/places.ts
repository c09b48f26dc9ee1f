import { ToolError } from "../../index.ts";
import { asData, asEntries, asHandles, asText, handleOf, type Data } from "../data.ts";
import { kindOf } from "../model/kinds.ts";
import { listLinks } from "../read/describe.ts";
import { find, lookUp, readId } from "../read/find.ts";
import { plain } from "../wording.ts";
import type { Draft } from "./draft.ts";

/** Finds places by what people call them, and adds those that the tree lacks. */
export class Gazetteer {
  readonly #draft: Draft;
  #places: Map<string, Data> | undefined;

  constructor(draft: Draft) {
    this.#draft = draft;
  }

  /** The handle for an ID, a handle, or names from the inside out such as `Leeds, Yorkshire, England`. */
  async handleFor(text: string | undefined): Promise<string | undefined> {
    const names =
      text
        ?.split(",")
        .map((name) => name.trim())
        .filter(Boolean) ?? [];
    if (!text || names.length === 0) return undefined;
    const [{ view }, kind] = [this.#draft, kindOf("place")];
    // A mistyped ID or handle must not become the name of a new place.
    const isReference = readId(text.trim()) !== undefined || /^(?=.*\d)\w{16,}$/.test(text.trim());
    const named = names.length === 1 ? await (isReference ? find : lookUp)(view, kind, text) : undefined;
    if (named) return handleOf(named);

    const keys = "handle,name,alt_names,title,placeref_list";
    this.#places ??= new Map(
      asEntries(await view.api.get("/places/", { keys, strip: 1 })).map((place) => [handleOf(place), place]),
    );
    return this.#findOrAdd(names, this.#places);
  }

  async #findOrAdd(names: readonly string[], places: Map<string, Data>): Promise<string> {
    const [name = "", ...outer] = names;
    const all = [...places.values()];
    const namesakes = all.filter((place) => isCalled(place, name));
    const matches = [
      ...namesakes.filter((place) => liesIn(place, outer, places)),
      ...(outer.length > 0 ? all.filter((place) => isCalled(place, names.join(", "))) : []),
    ];
    const list = (found: Data[]): Promise<string> =>
      listLinks(
        this.#draft.view,
        found.map((place) => ({ kind: "place", handle: handleOf(place) })),
        10,
      );

    const unique = [...new Set(matches)];
    if (unique.length === 1) return handleOf(unique[0]!);
    if (unique.length > 1) {
      throw new ToolError(
        `"${names.join(", ")}" may be any of these. Give an ID, or more of the name.\n${await list(unique)}`,
      );
    }
    if (namesakes.length > 0) {
      this.#draft.warn(
        `"${names.join(", ")}" was added as a new place. Check that it is none of:\n${await list(namesakes)}`,
      );
    }
    const around = outer.length > 0 ? [await this.#findOrAdd(outer, places)] : [];
    const place = await this.#draft.create("place", { name, enclosed_by: around });
    places.set(handleOf(place), place);
    return handleOf(place);
  }
}

function isCalled(place: Data, name: string): boolean {
  const names = [place["name"], ...asEntries(place["alt_names"])].map((entry) => asData(entry)["value"]);
  return [...names, place["title"]].some((each) => each && plain(asText(each)) === plain(name));
}

/** Whether the names are those of places around this one, in order. Levels may be left out. */
function liesIn(place: Data, names: readonly string[], places: Map<string, Data>, path: readonly Data[] = []): boolean {
  if (names.length === 0) return true;
  return asHandles(place["placeref_list"]).some((handle) => {
    const outer = places.get(handle);
    if (!outer || path.includes(outer)) return false;
    return liesIn(outer, isCalled(outer, names[0]!) ? names.slice(1) : names, places, [...path, place]);
  });
}
