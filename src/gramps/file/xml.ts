// Reads Gramps XML. Only one record at a time is held as elements, and the DTD that the file names is never loaded.
import { setImmediate as nextTurn } from "node:timers/promises";
import { SaxesParser } from "saxes";
import { bomEncodingOf } from "../../core/text.ts";
import { ToolError } from "../../index.ts";
import { asEntries, asHandle, handleOf } from "../data.ts";
import { findKind } from "../model/kinds.ts";
import { excerpt } from "../wording.ts";
import {
  BYTES_PER_RECORD,
  damaged,
  emptyContents,
  HOW_TO_EXPORT,
  intern,
  memoryBudget,
  type Contents,
} from "./contents.ts";
import { Element } from "./xml-element.ts";
import { recordElements } from "./xml-records.ts";

/** Other calls get their turn after this many bytes. */
const CHUNK_BYTES = 64 * 1024;

/** Gramps 4.2 to 5.1 write the first of these, and later ones the second. */
const VERSIONS = ["1.7.1", "1.7.2"];

/** The memory that an element takes as a part of a record, and of the copy that is shown. */
const BYTES_PER_ELEMENT = 250;

/** A record lies in the element of its kind, which lies in `database`. */
const RECORD_DEPTH = 2;

export async function readXml(bytes: Uint8Array, path: string): Promise<Contents> {
  const contents = emptyContents();
  const parser = createParser(contents, path);
  const decoder = new TextDecoder(bomEncodingOf(bytes) ?? "utf-8", { fatal: true });
  for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
    let text: string;
    try {
      text = decoder.decode(bytes.subarray(start, start + CHUNK_BYTES), { stream: true });
    } catch {
      throw new ToolError(`${path} is neither UTF-8 nor UTF-16. Save it as UTF-8, or export it from Gramps again.`);
    }
    parser.write(start === 0 ? text.trimStart() : text);
    await nextTurn();
  }
  parser.close();
  setVitalIndexes(contents);
  return contents;
}

function createParser(contents: Contents, path: string): SaxesParser {
  const parser = new SaxesParser();
  const open: Element[] = [];
  const spend = memoryBudget(path);
  // The line is named and never quoted, since it may hold something private.
  const fault = (reason: string): ToolError => damaged(path, `line ${parser.line}: ${reason}`);
  const addText = (text: string): void => {
    const element = open.at(-1);
    if (element && open.length > RECORD_DEPTH && element.children.length === 0) element.text += text;
  };

  parser.on("error", ({ message }) => {
    throw fault(message.replace(/^\d+:\d+: /, ""));
  });
  parser.on("text", addText);
  parser.on("cdata", addText);
  parser.on("opentag", ({ name, attributes }) => {
    const element = new Element(name, attributes as Record<string, string>);
    spend(BYTES_PER_ELEMENT + (open.length === RECORD_DEPTH ? BYTES_PER_RECORD : 0));
    if (open.length === 0) checkRoot(element, path);
    if (open.length === 1 && name === "people") contents.home = element.handle("home");
    // A record that was passed over could be a private one, whose events and notes would then be shown.
    if (open.length > 0 && recordElements.has(name) && open.length !== RECORD_DEPTH)
      throw fault(`a ${name} element is out of place`);
    if (open.length > RECORD_DEPTH) open.at(-1)!.children.push(element);
    open.push(element);
  });
  parser.on("closetag", () => {
    const element = open.pop()!;
    element.text = intern(element.text);
    if (open.length !== RECORD_DEPTH) return;
    if (element.name === "mediapath") contents.mediaPath = element.text.trim();
    const bookmarked = element.name === "bookmark" && findKind(element.get("target"));
    if (bookmarked) contents.bookmarks.push({ kind: bookmarked.name, handle: element.handle() });

    const [kind, convert] = recordElements.get(element.name) ?? [];
    if (!kind || !convert) return;
    const record = convert(element);
    const table = contents.tables.get(kind)!;
    if (!handleOf(record)) throw fault(`a ${kind} has no handle`);
    if (table.has(handleOf(record))) throw fault(`a ${kind} has the handle of another`);
    table.set(handleOf(record), record);
  });
  return parser;
}

function checkRoot(root: Element, path: string): void {
  const [, version] = /^https?:\/\/gramps-project\.org\/xml\/([\d.]+)\/?$/.exec(root.get("xmlns")) ?? [];
  if (root.name !== "database" || !version) throw new ToolError(`${path} is XML, but not Gramps XML. ${HOW_TO_EXPORT}`);
  if (VERSIONS.includes(version)) return;
  const isOlder = version.localeCompare(VERSIONS[0]!, "en", { numeric: true }) < 0;
  const fix = isOlder ? `Import it into a new tree in Gramps 5 or 6. ${HOW_TO_EXPORT}` : "Update Toolwright.";
  throw new ToolError(
    `${path} is Gramps XML ${excerpt(version, 20)}, and only ${VERSIONS.join(" and ")} can be read. ${fix}`,
  );
}

/** As in Gramps, a person's birth is the first event of that type in which they have the primary role. So is their death. */
function setVitalIndexes({ tables }: Contents): void {
  const events = tables.get("event")!;
  for (const person of tables.get("person")!.values()) {
    const types = asEntries(person["event_ref_list"]).map(
      (link) => link["role"] === "Primary" && events.get(asHandle(link))?.["type"],
    );
    person["birth_ref_index"] = types.indexOf("Birth");
    person["death_ref_index"] = types.indexOf("Death");
  }
}
