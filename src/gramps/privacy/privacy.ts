// What the model may see of a tree. Every decision about that is made here, and nothing here knows where a tree is kept.
import { getOrCreate } from "../collections.ts";
import { asData, asEntries, asHandle, asHandles, asList, handleOf, isData, type Data, type Link } from "../data.ts";
import { keyOf, kindReferredToBy, mayHoldLinks } from "../model/links.ts";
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

/** Decides for one state of a tree, and remembers its decisions. Make a new one when the tree may have changed. */
export class Privacy {
  readonly #tree: Records;
  readonly #level: Exclude<PrivacyLevel, "show-all">;
  readonly #lifespans: Lifespans | undefined;
  readonly #visible = new Map<Data, Promise<boolean>>();
  /** Whether each person is taken to be dead, or is shown in any case. */
  #dead = new Map<Data, Promise<boolean>>();
  readonly #circular = new Map<string, Promise<boolean>>();
  /** Set in a trial, which takes this answer for the media and citations that a citation depends on. */
  #isAssumedHidden: ((link: Link) => boolean) | undefined;
  /** For each list that has been screened, its hidden items. For each object, its hidden keys. */
  readonly #hidden = new Map<object, Set<unknown>>();

  constructor(tree: Records, level: Exclude<PrivacyLevel, "show-all">) {
    this.#tree = tree;
    this.#level = level;
    this.#lifespans = level === "strict" ? new Lifespans(tree) : undefined;
  }

  /** Returns the same rule for another state of the tree. */
  over(tree: Records): Privacy {
    return new Privacy(tree, this.#level);
  }

  /** Returns a record without its hidden parts, or undefined if all of it is hidden. */
  async screen(kind: string, record: Data): Promise<Data | undefined> {
    if (!(await this.isVisible(kind, record))) return undefined;
    const hasOutline = (kind === "person" || kind === "family") && !(await this.isOpen(kind, record));
    const outline = hasOutline ? outlines[kind] : undefined;
    await this.#mark(record, outline);
    if (kind !== "person") return this.withoutHidden(record) as Data;

    await this.#markPerson(record, outline !== undefined);
    const shown = { ...(this.withoutHidden(record) as Data) };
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

  /**
   * Returns any part of a record that has been screened, with null for a hidden value. What hides nothing is returned
   * as it is, since copying it would double the memory that a large tree takes.
   */
  withoutHidden(part: unknown): unknown {
    if (typeof part !== "object" || part === null) return part;
    const hidden = this.#hidden.get(part);
    if (Array.isArray(part)) {
      const items = part.filter((item) => !hidden?.has(item)).map((item) => this.withoutHidden(item));
      return !hidden && items.every((item, index) => item === part[index]) ? part : items;
    }
    let copy: Data | undefined;
    for (const key in part) {
      const member = (part as Data)[key];
      if (!hidden && !mayHoldLinks(key, member)) continue;
      const shown = hidden?.has(key) ? null : this.withoutHidden(member);
      if (shown === member) continue;
      copy ??= { ...part };
      copy[key] = shown;
    }
    return copy ?? part;
  }

  isVisible(kind: string, record: Data): Promise<boolean> {
    if (!ownedKinds.has(kind)) return Promise.resolve(!record["private"]);
    return getOrCreate(this.#visible, record, () => this.#decide(kind, record));
  }

  /** Whether a record is shown with its details, as opposed to an outline or nothing. */
  isOpen(kind: string, record: Data): Promise<boolean> {
    if (record["private"] || (kind !== "person" && kind !== "family")) return this.isVisible(kind, record);
    if (kind === "family") return this.#hasOpenParents(record);
    return getOrCreate(this.#dead, record, async () => !(await this.#lifespans?.isProbablyAlive(record)));
  }

  async #hasOpenParents(family: Data): Promise<boolean> {
    const areOpen = await Promise.all(parentsOf(family).map((handle) => this.#isOpenPerson(handle)));
    return areOpen.every(Boolean);
  }

  async #isOpenPerson(handle: string): Promise<boolean> {
    const person = await this.#tree.get("person", handle);
    return person !== undefined && this.isOpen("person", person);
  }

  async #decide(kind: string, record: Data): Promise<boolean> {
    if (record["private"]) return false;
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
    const checks = publicPartsWith(record, link).map(async ([key, part]) => {
      const target = kindReferredToBy(key);
      if (!target || !isData(part) || (link.kind !== "note" && link.kind !== "citation")) return true;
      // A link to a hidden record is hidden, and so are the notes and citations on it.
      const handle = asHandle(part);
      if (key === "child_ref_list") return this.#isOpenPerson(handle);
      if (link.kind === "citation" && target === "media")
        return !(await this.#isHiddenForCitation({ kind: target, handle }));
      return !(await this.#isHidden(target, handle));
    });
    return (await Promise.all(checks)).includes(true);
  }

  /** Whether a media object or citation is hidden, found out without waiting for the citation that asks. */
  async #isHiddenForCitation(link: Link): Promise<boolean> {
    if (this.#isAssumedHidden) return this.#isAssumedHidden(link);
    return getOrCreate(this.#circular, keyOf(link), () => this.#isHiddenInTrials(link));
  }

  /** Assumes that all which a record depends on is shown, and tries again until no more of it turns out to be hidden. */
  async #isHiddenInTrials(start: Link): Promise<boolean> {
    const asked = new Map([[keyOf(start), start]]);
    const hidden = new Set<string>();
    for (let known = -1; known < asked.size + hidden.size && !hidden.has(keyOf(start));) {
      known = asked.size + hidden.size;
      const trial = this.over(this.#tree);
      trial.#dead = this.#dead;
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

  /** A broken reference is not hidden, so that it can be seen and repaired. */
  async #isHidden(kind: string, handle: string): Promise<boolean> {
    const record = await this.#tree.get(kind, handle);
    if (!record) return false;
    return ownedKinds.has(kind) ? !(await this.isVisible(kind, record)) : Boolean(record["private"]);
  }

  #hide(container: object, itemOrKey: unknown): void {
    getOrCreate(this.#hidden, container, () => new Set()).add(itemOrKey);
  }

  /** Notes what is hidden in an object, at any depth. With an `outline`, so is every key that it lacks. */
  async #mark(record: Data, outline?: ReadonlySet<string>): Promise<void> {
    // This runs on every record of a tree, so only a link, which has to be looked up, is waited for.
    const pending: Promise<void>[] = [];
    const hide = (part: Data, key: string, value: unknown): void =>
      Array.isArray(part[key]) ? this.#hide(part[key], value) : this.#hide(part, key);
    const markLink = async (part: Data, key: string, value: unknown, kind: string): Promise<void> => {
      if (await this.#isHidden(kind, asHandle(value))) return hide(part, key, value);
      if (!isData(value)) return;
      const isLivingChild = key === "child_ref_list" && (outline || !(await this.#isOpenPerson(asHandle(value))));
      await this.#mark(value, isLivingChild ? outlines.child : undefined);
    };
    const markPart = (part: Data, kept?: ReadonlySet<string>): void => {
      for (const key in part) {
        const isOmitted = kept && !kept.has(key) && !alwaysKept.has(key);
        const member = part[key];
        if (!isOmitted && !mayHoldLinks(key, member)) continue;
        const kind = kindReferredToBy(key);
        for (const value of Array.isArray(member) ? member : [member]) {
          if (isOmitted || (isData(value) && value["private"])) hide(part, key, value);
          else if (kind && value) pending.push(markLink(part, key, value, kind));
          else if (isData(value)) markPart(value);
        }
      }
    };
    markPart(record, outline);
    await Promise.all(pending);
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

/** Returns the members and items of a record, with their keys, that lead to `link` through nothing that is private. */
function publicPartsWith(record: Data, link: Link): [key: string, part: unknown][] {
  const found: [string, unknown][] = [];
  for (const key in record) {
    const member = record[key];
    if (!mayHoldLinks(key, member)) continue;
    for (const part of Array.isArray(member) ? member : [member]) {
      if (isData(part) && part["private"]) continue;
      const isLink = kindReferredToBy(key) === link.kind && asHandle(part) === link.handle;
      if (isLink || (isData(part) && publicPartsWith(part, link).length > 0)) found.push([key, part]);
    }
  }
  return found;
}
