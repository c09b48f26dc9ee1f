// What the model may see of a tree. Every decision about that is made here, and nothing here knows where a tree is kept.
import { asData, asEntries, asHandle, asHandles, asList, handleOf, isData, type Data } from "../data.ts";
import type { Link } from "../model/fields.ts";
import { keyOf, kindReferredToBy, linksIn } from "../model/kinds.ts";
import { parentsOf } from "../model/summaries.ts";
import { isOwnRole } from "../model/types.ts";
import type { PrivacyLevel } from "../settings.ts";
import { Lifespans } from "./alive.ts";

/** A whole tree, with nothing hidden. */
export interface Records {
  get(kind: string, handle: string): Promise<Data | undefined>;
  /** What refers to a record, or undefined if that cannot be found out. */
  usersOf(kind: string, handle: string): Promise<Link[] | undefined>;
}

/** The kinds that belong to the records which use them, and are hidden along with those. */
export const ownedKinds = new Set(["event", "citation", "media", "note"]);

/** Media and citations can use each other, so whether one is shown may depend on itself. */
const circularKinds = new Set(["citation", "media"]);

/** What is left of a living person, of the family of a living or private parent, and of a living child's link. */
const outlines = {
  person: new Set(["primary_name", "family_list", "parent_family_list"]),
  family: new Set(["father_handle", "mother_handle", "child_ref_list"]),
  child: new Set(["ref", "frel", "mrel"]),
  name: new Set(["first_name", "surname_list", "suffix"]),
  surname: new Set(["surname", "prefix", "connector", "primary"]),
};
const alwaysKept = new Set(["_class", "handle", "gramps_id", "private"]);

interface User {
  readonly kind: string;
  /** Undefined if it cannot be read, in which case it counts as hidden. */
  readonly record: Data | undefined;
}

/** Decides for one state of a tree, and remembers its decisions. Make a new one for each call. */
export class Privacy {
  readonly #tree: Records;
  readonly #level: Exclude<PrivacyLevel, "show-all">;
  readonly #lifespans: Lifespans | undefined;
  readonly #visible = new WeakMap<Data, Promise<boolean>>();
  #living = new WeakMap<Data, Promise<boolean>>();
  readonly #circular = new Map<string, Promise<boolean>>();
  /** Set in a trial, which takes this answer for the media and citations that a citation depends on. */
  #isAssumedHidden: ((link: Link) => boolean) | undefined;
  /** For each list that has been screened, its hidden items. For each object, its hidden keys. */
  readonly #hidden = new WeakMap<object, Set<unknown>>();

  constructor(tree: Records, level: Exclude<PrivacyLevel, "show-all">) {
    this.#tree = tree;
    this.#level = level;
    this.#lifespans = level === "strict" ? new Lifespans(tree) : undefined;
  }

  /** Returns the same rule for another state of the tree. */
  over(tree: Records): Privacy {
    return new Privacy(tree, this.#level);
  }

  /** Returns a copy of a record without its hidden parts, or undefined if all of it is hidden. */
  async screen(kind: string, record: Data): Promise<Data | undefined> {
    if (!(await this.isVisible(kind, record))) return undefined;
    const outline = (await this.isOpen(kind, record)) ? undefined : outlines[kind as "person" | "family"];
    await this.#mark(record, outline);
    if (kind !== "person") return this.withoutHidden(record) as Data;

    await this.#markPerson(record, outline !== undefined);
    const shown = this.withoutHidden(record) as Data;
    const hidden = this.hiddenIn(record["event_ref_list"]);
    const events = asList(record["event_ref_list"]);
    for (const key of ["birth_ref_index", "death_ref_index"]) {
      shown[key] = events.filter((link) => !hidden.has(link)).indexOf(events[Number(record[key] ?? -1)]);
    }
    shown["primary_name"] ??= { first_name: "(private name)" };
    return shown;
  }

  /** Returns the hidden items of a list, or the hidden keys of an object, in a record that has been screened. */
  hiddenIn(part: unknown): ReadonlySet<unknown> {
    return (typeof part === "object" && part !== null && this.#hidden.get(part)) || new Set();
  }

  /** Returns a copy of any part of a record that has been screened. A hidden value is null in it. */
  withoutHidden(part: unknown): unknown {
    if (typeof part !== "object" || part === null) return part;
    const hidden = this.#hidden.get(part);
    if (Array.isArray(part)) return part.filter((item) => !hidden?.has(item)).map((item) => this.withoutHidden(item));
    const members = Object.entries(part).map(([key, member]) => [
      key,
      hidden?.has(key) ? null : this.withoutHidden(member),
    ]);
    return Object.fromEntries(members);
  }

  isVisible(kind: string, record: Data): Promise<boolean> {
    if (!this.#visible.has(record)) this.#visible.set(record, this.#decide(kind, record));
    return this.#visible.get(record)!;
  }

  /** Whether a record is shown with its details, as opposed to an outline or nothing. */
  async isOpen(kind: string, record: Data): Promise<boolean> {
    if (!(await this.isVisible(kind, record))) return false;
    if (kind === "person") return !(await this.#isLiving(record));
    if (kind !== "family") return true;
    const parents = await Promise.all(parentsOf(record).map((handle) => this.#tree.get("person", handle)));
    const areOpen = await Promise.all(parents.map(async (parent) => parent && this.isOpen("person", parent)));
    return areOpen.every(Boolean);
  }

  #isLiving(person: Data): Promise<boolean> {
    if (!this.#living.has(person))
      this.#living.set(person, this.#lifespans?.isProbablyAlive(person) ?? Promise.resolve(false));
    return this.#living.get(person)!;
  }

  async #decide(kind: string, record: Data): Promise<boolean> {
    if (record["private"]) return false;
    if (!ownedKinds.has(kind)) return true;
    if (kind === "citation" && (await this.#isHidden("source", asHandle(record["source_handle"])))) return false;
    const link = { kind, handle: handleOf(record) };
    const users = await this.#usersOf(link);
    if (!users) return false;
    if (users.length === 0) return true;

    const shows = await Promise.all(users.map((user) => this.#shows(user, link)));
    // One citation may serve a whole household, but a shared note or picture is about each of its users. A citation's
    // own scan may be shown only because the citation is, so that kind of user cannot outweigh a hidden one.
    if (kind === "citation" && users.some((user, index) => shows[index] && !circularKinds.has(user.kind))) return true;
    if (kind !== "event") return !shows.includes(false);
    return shows.includes(true) && users.every((user, index) => shows[index] || !isOwnEvent(user, link.handle));
  }

  async #usersOf({ kind, handle }: Link): Promise<User[] | undefined> {
    const links = await this.#tree.usersOf(kind, handle);
    // A link in the text of a note does not make the note an owner.
    const users = links
      ?.filter((link) => link.kind !== "note")
      .map(async (link) => ({ kind: link.kind, record: await this.#tree.get(link.kind, link.handle) }));
    return users && Promise.all(users);
  }

  /** Whether `user` is shown with its details, and refers to `link` in a part that is shown. */
  async #shows({ kind, record }: User, link: Link): Promise<boolean> {
    if (!record) return false;
    const isCircular = link.kind === "citation" && circularKinds.has(kind);
    if (isCircular && (await this.#isHiddenForCitation({ kind, handle: handleOf(record) }))) return false;
    if (!isCircular && !(await this.isOpen(kind, record))) return false;
    const children = await Promise.all(
      asEntries(record["child_ref_list"]).map(async (child) => ((await this.#isOpenChild(child)) ? child : {})),
    );
    const shown: Data = { ...record, child_ref_list: children };
    if (link.kind !== "note" && link.kind !== "citation") return hasPublicLink(shown, link);

    // A link to a hidden record is hidden, and so are the notes and citations on it.
    for (const [key, parts] of Object.entries(shown)) {
      const target = kindReferredToBy(key);
      if (!target || !Array.isArray(parts)) continue;
      const areHidden = await Promise.all(parts.map((part) => this.#isOnHiddenLink(link, target, part)));
      shown[key] = parts.filter((_, index) => !areHidden[index]);
    }
    return hasPublicLink(shown, link);
  }

  /** Whether `part` uses `link`, and itself links to a hidden record of the kind `target`. */
  async #isOnHiddenLink(link: Link, target: string, part: unknown): Promise<boolean> {
    if (!isData(part) || !hasPublicLink(part, link)) return false;
    if (link.kind !== "citation" || target !== "media") return this.#isHidden(target, asHandle(part));
    return this.#isHiddenForCitation({ kind: target, handle: asHandle(part) });
  }

  /** Whether a media object or citation is hidden, found out without waiting for the citation that asks. */
  async #isHiddenForCitation(link: Link): Promise<boolean> {
    if (this.#isAssumedHidden) return this.#isAssumedHidden(link);
    if (!this.#circular.has(keyOf(link))) this.#circular.set(keyOf(link), this.#isHiddenInTrials(link));
    return this.#circular.get(keyOf(link))!;
  }

  /** Assumes that all which a record depends on is shown, and tries again until no more of it turns out to be hidden. */
  async #isHiddenInTrials(start: Link): Promise<boolean> {
    const asked = new Map([[keyOf(start), start]]);
    const hidden = new Set<string>();
    for (let known = -1; known < asked.size + hidden.size && !hidden.has(keyOf(start));) {
      known = asked.size + hidden.size;
      const trial = this.over(this.#tree);
      trial.#living = this.#living;
      trial.#isAssumedHidden = (link) => {
        asked.set(keyOf(link), link);
        return hidden.has(keyOf(link));
      };
      const checks = [...asked].map(async ([key, { kind, handle }]) => {
        if (await trial.#isHidden(kind, handle)) hidden.add(key);
      });
      await Promise.all(checks);
    }
    return hidden.has(keyOf(start));
  }

  async #isOpenChild(link: Data): Promise<boolean> {
    const child = await this.#tree.get("person", asHandle(link));
    return child !== undefined && this.isOpen("person", child);
  }

  /** A broken reference is not hidden, so that it can be seen and repaired. */
  async #isHidden(kind: string, handle: string): Promise<boolean> {
    const record = await this.#tree.get(kind, handle);
    return record !== undefined && !(await this.isVisible(kind, record));
  }

  #hide(container: object, itemOrKey: unknown): void {
    this.#hidden.set(container, (this.#hidden.get(container) ?? new Set()).add(itemOrKey));
  }

  /** Notes what is hidden in an object, at any depth. With an `outline`, so is every key that it lacks. */
  async #mark(part: Data, outline?: ReadonlySet<string>): Promise<void> {
    const markValue = async (key: string, value: unknown): Promise<void> => {
      const kind = kindReferredToBy(key);
      const isHidden =
        (outline && !outline.has(key) && !alwaysKept.has(key)) ||
        asData(value)["private"] ||
        (kind && (await this.#isHidden(kind, asHandle(value))));
      if (isHidden) return Array.isArray(part[key]) ? this.#hide(part[key], value) : this.#hide(part, key);
      if (!isData(value)) return;
      const isLivingChild = key === "child_ref_list" && (outline || !(await this.#isOpenChild(value)));
      await this.#mark(value, isLivingChild ? outlines.child : undefined);
    };
    const members = Object.entries(part).filter(
      ([key, member]) => outline || kindReferredToBy(key) || (typeof member === "object" && key !== "date"),
    );
    await Promise.all(members.flatMap(([key, member]) => [member].flat().map((value) => markValue(key, value))));
  }

  async #markPerson(person: Data, isLiving: boolean): Promise<void> {
    const name = asData(person["primary_name"]);
    if (isLiving) {
      await this.#mark(name, outlines.name);
      for (const surname of asEntries(name["surname_list"])) await this.#mark(surname, outlines.surname);
    }
    // That a child belongs to a family is marked private on the family's side only.
    const families = asList(person["parent_family_list"]);
    const checks = asHandles(families).map(async (handle) => {
      const links = asEntries((await this.#tree.get("family", handle))?.["child_ref_list"]);
      if (links.some((link) => link["private"] && asHandle(link) === handleOf(person))) this.#hide(families, handle);
    });
    await Promise.all(checks);
  }
}

/** Whether a screened person or family is cut down to its outline, since someone in it may be alive or private. */
export function isOutline(record: Data): boolean {
  return record["gender"] === null || ("child_ref_list" in record && record["type"] === null);
}

function isOwnEvent({ record }: User, event: string): boolean {
  if (!record) return true;
  const links = asEntries(record["event_ref_list"]).filter((link) => asHandle(link) === event);
  return links.some(({ role }) => isOwnRole(role));
}

function hasPublicLink(record: Data, link: Link): boolean {
  return linksIn(withoutPrivate(record)).some((other) => keyOf(other) === keyOf(link));
}

function withoutPrivate(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutPrivate);
  if (!isData(value)) return value;
  if (value["private"]) return null;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, withoutPrivate(member)]));
}
