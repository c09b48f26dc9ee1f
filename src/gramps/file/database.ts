// Reads the SQLite database of a Gramps 6 desktop tree, which holds each record as JSON.
import { setImmediate as nextTurn } from "node:timers/promises";
import { ToolError } from "../../index.ts";
import { openUnlocked } from "../../store/drivers/sqlite.ts";
import { asData, asHandles, asList, asText, handleOf, isData, parseJson, type Data } from "../data.ts";
import { kinds } from "../model/kinds.ts";
import { recordSpelling, typeLists } from "../model/types.ts";
import {
  BYTES_PER_RECORD,
  memoryBudget,
  damaged,
  emptyContents,
  HOW_TO_EXPORT,
  intern,
  NO_DATE,
  NO_ITEMS,
  olderTree,
  type Contents,
} from "./contents.ts";

/** This is the schema of Gramps 6.0. Earlier ones hold Python pickles in place of JSON. */
const SCHEMA = 21;

/** Other calls get their turn after this many records. */
const BATCH_SIZE = 500;

/** The settings that hold bookmarks, where they are not named `KIND_bookmarks`. */
const bookmarkSettings = new Map([
  ["person", "bookmarks"],
  ["repository", "repo_bookmarks"],
]);

type Database = ReturnType<typeof openUnlocked>;

/** Throws unless the file is a tree of a version that can be read. */
export async function checkDatabase(path: string): Promise<void> {
  await withDatabase(path, (database) => readSettings(database, path));
}

export function readDatabase(path: string): Promise<Contents> {
  return withDatabase(path, async (database) => {
    const settings = readSettings(database, path);
    const contents = emptyContents();
    contents.home = asText(settings.get("default-person-handle"));
    contents.mediaPath = asText(settings.get("media-path"));
    const spend = memoryBudget(path);
    for (const { name: kind } of kinds) {
      for (const handle of asHandles(settings.get(bookmarkSettings.get(kind) ?? `${kind}_bookmarks`)))
        contents.bookmarks.push({ kind, handle });
      await readTable(database, kind, contents.tables.get(kind)!, path, spend);
    }
    return contents;
  });
}

async function withDatabase<Result>(
  path: string,
  use: (database: Database) => Result | Promise<Result>,
): Promise<Result> {
  let database: Database | undefined;
  try {
    database = openUnlocked(path);
    return await use(database);
  } catch (error) {
    if (error instanceof ToolError) throw error;
    const reason = asText(asData(error)["message"]);
    throw database ? damaged(path, reason) : new ToolError(`Cannot open ${path}: ${reason}.`);
  } finally {
    database?.close();
  }
}

function readSettings(database: Database, path: string): Map<string, unknown> {
  const columns = database.prepare("SELECT name FROM pragma_table_info('metadata')").all();
  const has = (column: string): boolean => columns.some((row) => asData(row)["name"] === column);
  if (!has("setting")) throw new ToolError(`${path} is a SQLite database, but not a Gramps tree.`);
  if (!has("json_data")) throw olderTree(path);

  const rows = database.prepare("SELECT setting, json_data FROM metadata").all().map(asData);
  const settings = new Map(
    rows.map((row) => [asText(row["setting"]), asData(parseJson(asText(row["json_data"])))["value"]]),
  );
  const schema = Number(settings.get("version"));
  if (schema > SCHEMA) throw new ToolError(`${path} is a tree of a later Gramps than 6.0. ${HOW_TO_EXPORT}`);
  if (schema !== SCHEMA) throw olderTree(path);
  return settings;
}

async function readTable(
  database: Database,
  kind: string,
  table: Map<string, Data>,
  path: string,
  spend: (bytes: number) => void,
): Promise<void> {
  const next = database.prepare(
    `SELECT rowid, json_data FROM ${kind} WHERE rowid > ? ORDER BY rowid LIMIT ${BATCH_SIZE}`,
  );
  for (let rows = next.all(0); rows.length > 0; rows = next.all(Number(asData(rows.at(-1))["rowid"]))) {
    for (const row of rows.map(asData)) {
      const json = asText(row["json_data"]);
      // A record and the copy of it that is shown each take about as much memory as its JSON.
      spend(BYTES_PER_RECORD + 2 * json.length);
      const record = asData(toSimple(parseJson(json)));
      // A record that was passed over could be a private one, whose events and notes would then be shown.
      if (!handleOf(record)) throw damaged(path, `row ${asText(row["rowid"])} of the table ${kind} is not a record`);
      table.set(handleOf(record), record);
    }
    await nextTurn();
  }
}

/** The names of the types of each class, by their numbers. */
const typeNames = new Map<unknown, readonly string[]>([
  ...Object.values(typeLists).map((list) => [list.class, list.names.map(recordSpelling)] as const),
  [
    "NameOriginType",
    "Custom,,Inherited,Given,Taken,Patronymic,Matronymic,Feudal,Pseudonym,Patrilineal,Matrilineal,Occupation,Location".split(
      ",",
    ),
  ],
  [
    "StyledTextTagType",
    "bold italic underline fontface fontsize fontcolor highlight superscript link strikethrough subscript".split(" "),
  ],
]);

/** The keys that are stored as null when they are empty, with what Gramps Web sends for them. */
const emptyValues = new Map<string, unknown>([
  ...["father_handle", "mother_handle", "famc"].map((key) => [key, ""] as const),
  ["rect", NO_ITEMS],
  ["date", NO_DATE],
]);

/** Turns a stored value into the form that Gramps Web sends: types become names, and classes are left out. */
function toSimple(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(toSimple) : NO_ITEMS;
  if (typeof value === "string") return intern(value);
  if (!isData(value)) return value;
  const names = typeNames.get(value["_class"]);
  if (names) {
    // Gramps ends this one name with a space.
    const name = names[Number(value["value"])] ?? (value["_class"] === "NameOriginType" ? "Unknown " : "Unknown");
    return name === "Custom" ? asText(value["string"]) : name;
  }

  const isDate = value["_class"] === "Date";
  const parts = asList(value["dateval"]);
  if (isDate && !parts.some(Boolean) && !value["text"] && !value["modifier"]) return NO_DATE;
  const simple: Data = isDate ? { year: parts[2] } : {};
  for (const key in value) {
    if (key !== "_class" && key !== "thumb" && key !== "__proto__")
      simple[key] = toSimple(value[key]) ?? emptyValues.get(key) ?? null;
  }
  return simple;
}
