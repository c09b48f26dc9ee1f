import { intern, NO_ITEMS } from "./contents.ts";

/** An element of Gramps XML, with all that is inside it. */
export class Element {
  readonly name: string;
  readonly attributes: Readonly<Record<string, string | undefined>>;
  readonly children: Element[] = [];
  /** The text is never trimmed, since a note's styles count its characters. */
  text = "";

  constructor(name: string, attributes: Readonly<Record<string, string>> = {}) {
    this.name = name;
    this.attributes = attributes;
  }

  /** Returns the first child of this name. If there is none, it returns an empty element. */
  child(name: string): Element {
    return this.children.find((child) => child.name === name) ?? ABSENT;
  }

  /** Converts each child of this name. */
  all<Item>(name: string, convert: (child: Element) => Item): readonly Item[] {
    const found = this.children.filter((child) => child.name === name);
    return found.length > 0 ? found.map((child) => convert(child)) : NO_ITEMS;
  }

  get(attribute: string, fallback = ""): string {
    return intern(this.attributes[attribute] ?? fallback);
  }

  /** A flag is set by anything but 0, so that an odd spelling of `priv` hides a record and does not show it. */
  flag(attribute: string): boolean {
    return this.get(attribute, "0") !== "0";
  }

  /** XML needs an ID to start with a letter or an underscore, so Gramps puts one before each handle. */
  handle(attribute = "hlink"): string {
    return intern((this.attributes[attribute] ?? "").replace(/^_/, ""));
  }
}

const ABSENT = new Element("");

export function toInteger(text: string, fallback = 0): number {
  return /^\s*-?\d{1,15}\s*$/.test(text) ? Number(text) : fallback;
}
