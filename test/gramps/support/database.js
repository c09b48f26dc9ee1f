// The tree behind the stand-in, and the API's writes with all their faults.
import { randomBytes } from "node:crypto";
import {
  classByReference,
  complete,
  fromSimple,
  handlesIn,
  HttpError,
  isObject,
  linkedBy,
  plurals,
  referencesOf,
} from "./shapes.js";

const parentsOf = (family) => handlesIn([family?.father_handle, family?.mother_handle]);
const childrenOf = (family) => handlesIn(family?.child_ref_list ?? []);
const withoutYear = (key, value) => (key === "year" ? undefined : value);

export class Database {
  /** Stored objects by class and handle. They are replaced, never changed in place. */
  tables = Object.fromEntries(Object.keys(plurals).map((name) => [name, new Map()]));
  history = [];
  /** By class. A custom type is never forgotten. */
  customTypes = {};
  home = undefined;
  /** Gives the handle and Gramps ID of a new object, for those that it lacks. */
  identify = (_class, _handle, hasId) => {
    const taken = new Set([...this.tables[_class].values()].map((object) => object.gramps_id));
    const id = (number) => ({ Person: "I", Media: "O" }[_class] ?? _class[0]) + `${number}`.padStart(4, "0");
    // Gramps goes on from the last number that it gave out, even if an earlier one is free again.
    let number = this.#nextNumbers[_class] ?? 0;
    while (taken.has(id(number))) number++;
    if (!hasId) this.#nextNumbers[_class] = number + 1;
    return { handle: randomBytes(14).toString("hex"), gramps_id: id(number) };
  };
  #nextNumbers = {};
  #backlinks = new Map();
  #changes;

  /** Takes `{ people: […], … }` as GET gives them. */
  constructor(tree) {
    for (const [_class, plural] of Object.entries(plurals)) {
      for (const object of JSON.parse(JSON.stringify(tree[plural] ?? [], withoutYear))) {
        this.set(_class, object.handle, complete(fromSimple(object, _class)));
      }
    }
  }

  set(_class, handle, object) {
    const table = this.tables[_class];
    for (const target of referencesOf(table.get(handle) ?? {})) this.#backlinks.get(target).delete(handle);
    for (const target of referencesOf(object ?? {})) {
      if (!this.#backlinks.has(target)) this.#backlinks.set(target, new Map());
      this.#backlinks.get(target).set(handle, _class);
    }
    if (object) table.set(handle, object);
    else table.delete(handle);
    this.#noteTypes(object);
  }

  #noteTypes(value) {
    if (value?.string && value._class?.endsWith("Type"))
      (this.customTypes[value._class] ??= new Set()).add(value.string);
    for (const key in value) if (typeof value[key] === "object") this.#noteTypes(value[key]);
  }

  /** As `[handle, class]`. */
  backlinks(handle) {
    return [...(this.#backlinks.get(handle) ?? [])];
  }

  byId(_class, id) {
    for (const object of this.tables[_class].values()) if (object.gramps_id === id) return object;
    return undefined;
  }

  /** Runs `work`, and takes all of it back if it throws. Gives the changes. */
  transact(description, user, work) {
    const changes = (this.#changes = []);
    try {
      work();
    } catch (error) {
      for (const { _class, handle, old } of changes.toReversed()) this.set(_class, handle, old);
      throw error;
    }
    this.history.push({ id: this.history.length + 1, description, user, changes, timestamp: Date.now() / 1000 });
    return changes;
  }

  commit(_class, handle, object) {
    const old = this.tables[_class].get(handle) ?? null;
    const now = object && { ...object, change: Math.floor(Date.now() / 1000) };
    this.#changes.push({ type: old ? (now ? "update" : "delete") : "add", _class, handle, old, new: now });
    this.set(_class, handle, now);
    if (!now && handle === this.home) this.home = undefined;
  }

  #edit(_class, handle, change) {
    const object = structuredClone(this.tables[_class].get(handle));
    if (!object)
      throw new HttpError(
        500,
        "A referenced record could not be found. The family tree may contain a broken reference.",
      );
    change(object);
    this.commit(_class, handle, object);
  }

  add(object) {
    const { _class } = object;
    if (this.tables[_class].has(object.handle) || (object.gramps_id && this.byId(_class, object.gramps_id))) {
      throw new HttpError(400, "Error while adding object");
    }
    const identity = this.identify(_class, object.handle, Boolean(object.gramps_id));
    object.handle ||= identity.handle;
    if (_class !== "Tag") object.gramps_id ||= identity.gramps_id;
    if (_class === "Family") {
      const join = (key) => (person) => person[key].includes(object.handle) || person[key].push(object.handle);
      for (const parent of parentsOf(object)) this.#edit("Person", parent, join("family_list"));
      for (const child of childrenOf(object)) this.#edit("Person", child, join("parent_family_list"));
    }
    this.commit(_class, object.handle, object);
  }

  /** Replaces the object that the body names, whole. */
  update(object) {
    const { _class, handle } = object;
    const old = this.tables[_class].get(handle);
    if (!old) throw new HttpError(400, "Error while updating object");
    if (_class !== "Tag") object.gramps_id ||= old.gramps_id;
    if (_class === "Family") this.#relink(old, object);
    if (_class === "Person") this.#index(object);
    this.commit(_class, handle, object);
    if (_class !== "Event" || old.type.value === object.type.value) return;
    for (const [person, its] of this.backlinks(handle))
      if (its === "Person") this.#edit(its, person, (each) => this.#index(each));
  }

  #relink(old, family) {
    for (const key of ["father_handle", "mother_handle"]) {
      if (old[key] === family[key]) continue;
      const leave = ({ family_list: list }) => {
        if (!list.includes(family.handle)) throw new HttpError(400, "Error while updating object");
        list.splice(list.indexOf(family.handle), 1);
      };
      if (old[key]) this.#edit("Person", old[key], leave);
      if (family[key]) this.#edit("Person", family[key], (person) => person.family_list.push(family.handle));
    }
    for (const child of new Set([...childrenOf(old), ...childrenOf(family)])) {
      if (childrenOf(old).includes(child) === childrenOf(family).includes(child)) continue;
      this.#edit("Person", child, (person) => {
        person.parent_family_list = person.parent_family_list.filter((other) => other !== family.handle);
        if (childrenOf(family).includes(child)) person.parent_family_list.push(family.handle);
      });
    }
  }

  #index(person) {
    const types = person.event_ref_list.map(
      ({ ref, role }) => role.value === 1 && this.tables.Event.get(ref)?.type.value,
    );
    Object.assign(person, { birth_ref_index: types.indexOf(12), death_ref_index: types.indexOf(13) });
  }

  /** Never refuses. It forgets the places inside a place. */
  remove(_class, handle) {
    for (const [referrer, its] of this.backlinks(handle)) {
      if (referrer === handle || (its === "Place" && _class === "Place")) continue;
      const object = structuredClone(this.tables[its].get(referrer));
      strip(object, handle);
      if (its === "Person" && _class === "Event") this.#index(object);
      const isEmpty =
        its === "Family" && _class === "Person" && parentsOf(object).length + childrenOf(object).length === 0;
      if (isEmpty || (its === "Citation" && _class === "Source")) this.remove(its, referrer);
      else this.commit(its, referrer, object);
    }
    this.commit(_class, handle, null);
  }

  /** Every way in which the tree is inconsistent. */
  damage() {
    const objects = Object.values(this.tables).flatMap((table) => [...table.values()]);
    const handles = new Set(objects.map(({ handle }) => handle));
    const found = [];
    const ids = new Set();
    for (const object of objects) {
      const { _class, handle, gramps_id: id = handle } = object;
      const report = (what) => found.push(`${_class} ${id}: ${what}`);
      if (ids.has(_class + id)) report("shares its ID");
      ids.add(_class + id);
      for (const target of referencesOf(object)) if (!handles.has(target)) report(`refers to ${target}`);
      if (_class === "Citation" && !object.source_handle) report("has no source");
      if (_class !== "Person") continue;
      const indexed = { ...object };
      this.#index(indexed);
      if (JSON.stringify(indexed) !== JSON.stringify(object)) report("has a wrong birth or death index");
      const families = this.backlinks(handle).flatMap(([other]) => this.tables.Family.get(other) ?? []);
      for (const [key, members] of Object.entries({ family_list: parentsOf, parent_family_list: childrenOf })) {
        const listing = families.flatMap((family) =>
          members(family)
            .filter((each) => each === handle)
            .map(() => family.handle),
        );
        const sorted = (list) => list.toSorted((one, other) => one.localeCompare(other)).join();
        if (sorted(listing) !== sorted(object[key])) report(`${key} disagrees with the families`);
      }
    }
    return found;
  }
}

function strip(object, handle) {
  for (const [key, value] of Object.entries(object)) {
    const refers = (item) => (key === "tags" ? linkedBy(item) : classByReference[key] && handlesIn(item)[0]) === handle;
    if (Array.isArray(value)) object[key] = value.filter((item) => !refers(item));
    else if (refers(value)) object[key] = key === "place" ? "" : null;
    for (const part of [object[key]].flat()) if (isObject(part)) strip(part, handle);
  }
}
