import { ToolError } from "../../index.ts";
import { handleOf, idOf, toTable, type Data } from "../data.ts";
import { kindOf } from "../model/kinds.ts";
import { around, isCalled, liesIn, placesCalled } from "../model/place-names.ts";
import { placeNameOf } from "../model/summaries.ts";
import { listRecords } from "../read/describe.ts";
import { find, lookUp, readId } from "../read/find.ts";
import type { Draft } from "./draft.ts";

const MAX_OUTERMOST = 30;

/** Finds places by what people call them, and adds those that the tree lacks. */
export class PlaceResolver {
  readonly #draft: Draft;
  #places: Map<string, Data> | undefined;

  constructor(draft: Draft) {
    this.#draft = draft;
  }

  /** The handle for an ID, a handle, or names from the inside out such as `Leeds, Yorkshire, England`. */
  async handleFor(text = ""): Promise<string | undefined> {
    const parts = text.split(",").map((name) => name.trim());
    const names = parts.filter(Boolean);
    if (names.length === 0) return undefined;
    const view = this.#draft.shown;
    const kind = kindOf("place");
    const named =
      names.length === 1 ? await (isReference(names[0]!) ? find : lookUp)(view, kind, names[0]!) : undefined;
    if (named) return handleOf(named);

    this.#places ??= toTable(await view.scan(kind));
    const handle = await this.#findOrAdd(names, this.#places);
    // The tree's only Paris may be the one in Tennessee.
    if (names.length === 1 && around(this.#places.get(handle)!, this.#places).length > 0) {
      const fix = "If that is the one, give its ID. If not, add the places around it, or its country.";
      throw new ToolError(
        `"${names[0]}" alone may be anywhere. The tree has ${await view.label("place", handle)}. ${fix}`,
      );
    }
    return handle;
  }

  async #findOrAdd(names: readonly string[], places: Map<string, Data>): Promise<string> {
    const [name = "", ...outer] = names;
    const all = [...places.values()];
    // Alone, Georgia is as likely to be the country.
    const mayBeShort = outer.length > 0 || name !== "Georgia";
    const namesakes = all.filter((place) => isCalled(place, name, mayBeShort));
    const list = (found: Data[]): Promise<string> => listRecords(this.#draft.view, "place", found, 10);

    const unique = placesCalled(names, places, mayBeShort);
    // A town and its county may share a name, and then the county's full name fits the town too.
    const direct = unique.filter((place) => around(place, places).some((next) => isCalled(next, outer[0] ?? "")));
    const [only, second] = direct.length === 1 ? direct : unique;
    if (only && !second) return handleOf(only);
    if (unique.length > 1) {
      throw new ToolError(
        `"${names.join(", ")}" may be any of these. Give an ID, or more of the name.\n${await list(unique)}`,
      );
    }
    if (isReference(name) || readId(name.split(" ")[0]!)?.kind.name === "place") {
      throw new ToolError(`No place matches "${names.join(", ")}". Give a place's ID alone, or names without an ID.`);
    }
    const near = namesakes.filter((place) => outer.some((other) => liesIn(place, [other], places)));
    if (near.length > 0 && !all.some((place) => isCalled(place, outer[0]!) && liesIn(place, outer.slice(1), places))) {
      const fix = "If it is one of these, give its ID. If not, add it with create_place first.";
      throw new ToolError(`"${names.join(", ")}" partly matches the tree's places. ${fix}\n${await list(near)}`);
    }
    if (namesakes.length > 0) {
      this.#draft.warn(
        `"${names.join(", ")}" was added as a new place. Check that it is none of:\n${await list(namesakes)}`,
      );
    }
    const outermost = all.filter((place) => around(place, places).length === 0);
    if (outer.length === 0 && namesakes.length === 0 && outermost.length > 0) {
      const others = outermost.slice(0, MAX_OUTERMOST).map((place) => `${idOf(place)} ${placeNameOf(place)}`);
      this.#draft.warn(`"${name}" was added, inside no other place. Check that it is not among: ${others.join(", ")}.`);
    }
    const enclosing = outer.length > 0 ? [await this.#findOrAdd(outer, places)] : [];
    const place = await this.#draft.create("place", { name, enclosed_by: enclosing });
    places.set(handleOf(place), place);
    return handleOf(place);
  }
}

/** A mistyped ID or handle must not become the name of a new place. */
function isReference(text: string): boolean {
  return readId(text) !== undefined || /^(?=.*\d)\w{16,}$/.test(text);
}
