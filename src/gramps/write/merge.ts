import { ToolError } from "../../index.ts";
import { asData, asEntries, asHandle, asHandles, asList, asText, handleOf, idOf, type Data } from "../data.ts";
import { writeFields, type View } from "../model/fields.ts";
import { kindOf, kinds, type Kind } from "../model/kinds.ts";
import { childrenOf, parentsOf } from "../model/summaries.ts";
import { typeName } from "../model/types.ts";
import { isOutline } from "../privacy/privacy.ts";
import { labelOf, listLinks, listRecords, showField } from "../read/describe.ts";
import { find } from "../read/find.ts";
import { bullets, joined } from "../wording.ts";
import { combine, isBlank, redirect } from "./combine.ts";
import type { Draft } from "./draft.ts";
import { report } from "./report.ts";
import type { Writer } from "./writer.ts";

// The API's own merge is not used. It has no preview, ignores another's edit, and drops the second record's date, place,
// title, page or text without a word.

const MAX_LISTED_USERS = 15;

/** Two records to be merged, as the model may see them. */
interface Pair {
  readonly kind: Kind;
  readonly kept: Data;
  readonly duplicate: Data;
}

interface MergeRequest {
  readonly keep: string;
  readonly duplicate: string;
  readonly preview: boolean;
}

/** Merges one record into another of its kind, or says what that would do. */
export function merge(writer: Writer, kind: Kind, request: MergeRequest, signal: AbortSignal): Promise<string> {
  return writer.enqueue("editor", async () => {
    const draft = writer.draft();
    const pairs = await planMerge(draft, kind, request);
    if (request.preview) {
      await writer.prepare(draft);
      return preview(draft, pairs);
    }
    const message = `merge ${kind.name} ${idOf(pairs[0]!.duplicate)} into ${idOf(pairs[0]!.kept)}`;
    return writer.reportSaved(draft, await writer.save(draft, message, signal));
  });
}

/** Fills in the draft. Returns the pair that was named, and then the families that are merged along with two people. */
async function planMerge(draft: Draft, kind: Kind, request: MergeRequest): Promise<Pair[]> {
  draft.isMerge = true;
  const named = async (reference: string): Promise<Data> =>
    find(draft.before, kind, handleOf((await draft.target(kind, reference)).stored));
  const pair = { kind, kept: await named(request.keep), duplicate: await named(request.duplicate) };
  if (handleOf(pair.kept) === handleOf(pair.duplicate)) throw new ToolError(`Both are the same ${kind.name}.`);
  await mergePair(draft, pair);
  if (kind.name !== "person") return [pair];

  const families = await twinFamilies(draft, pair);
  for (const twins of families) await mergePair(draft, twins);
  await warnOfSecondRecords(draft, pair);
  return [pair, ...families];
}

async function mergePair(draft: Draft, pair: Pair): Promise<void> {
  const { kind } = pair;
  const [to, from] = [handleOf(pair.kept), handleOf(pair.duplicate)];
  const [kept, duplicate] = (await draft.open(kind.name, [to, from])) as [Data, Data];
  const refuse = (reason: string): ToolError =>
    new ToolError(`${idOf(kept)} and ${idOf(duplicate)} were not merged: ${reason}`);
  const obstacle = obstacleBetween(kind, kept, duplicate) ?? (await obstacleToKeeping(draft, pair));
  if (obstacle) throw refuse(obstacle);

  const isUncovered = await wouldUncover(draft, pair, kept, duplicate);
  const withheld = isUncovered ? markPrivate(draft, duplicate) : {};
  const differences = { ...combine(kind, kept, duplicate), ...withheld };
  const isHidden = Object.keys(differences).some((key) => isUncovered || pair.duplicate[key] === null);
  await keepInNote(draft, pair, kept, differences, isHidden);
  // Gramps' own merge keeps a person's ID in this way.
  if (kind.name === "person" && duplicate["gramps_id"]) {
    const id = { type: "custom:Merged Gramps ID", value: idOf(duplicate) };
    await writeFields(kind.fields, { add_attributes: [id] }, kept, draft);
  }

  const users = await draft.view.referrersOfAll([{ kind: kind.name, handle: from }]);
  draft.refuseIfTooMany(users.length);
  draft.put(kind, from, undefined);
  for (const { name } of kinds)
    await draft.open(
      name,
      users.filter((user) => user.kind === name).map(({ handle }) => handle),
    );
  for (const { old, now } of draft.opened) {
    if (!now) continue;
    redirect(now, kind, from, to);
    if (repeatsIn(childrenOf(now)) > repeatsIn(childrenOf(old ?? {})))
      throw refuse("a child would be in one family twice, with different relations to its parents. Correct one first.");
  }
}

function repeatsIn(handles: readonly string[]): number {
  return handles.length - new Set(handles).size;
}

/** Says why two records cannot be one, if they cannot. */
function obstacleBetween({ name }: Kind, one: Data, other: Data): string | undefined {
  const differ = (key: string, word: (value: unknown) => string = asText): boolean =>
    !isBlank(key, one[key]) && !isBlank(key, other[key]) && word(one[key]) !== word(other[key]);
  const share = (ours: string, theirs: string): boolean =>
    asHandles(one[ours]).some((family) => asHandles(other[theirs]).includes(family));
  if (share("family_list", "family_list")) return "they are partners.";
  if (share("family_list", "parent_family_list") || share("parent_family_list", "family_list"))
    return "they are parent and child.";
  if (differ("father_handle") || differ("mother_handle"))
    return "they have different parents. If those are duplicates, merge them, which merges their families too.";
  if (differ("source_handle")) return "they cite different sources. If those are duplicates, merge them first.";
  if (name === "event" && differ("type", typeName)) return "they are of different types. Correct one first.";
  if (differ("path") && (!one["checksum"] || one["checksum"] !== other["checksum"]))
    return "they are different files, and one would be lost.";
  return undefined;
}

async function obstacleToKeeping(draft: Draft, { kind, kept, duplicate }: Pair): Promise<string | undefined> {
  if (kind.name !== "person") return undefined;
  if (isOutline(kept) && !isOutline(duplicate))
    return `${idOf(kept)} may be alive and ${idOf(duplicate)} is not. If they are one person, keep ${idOf(duplicate)}.`;
  if ((await draft.view.tree.about()).home === handleOf(duplicate))
    return `${idOf(duplicate)} is the home person. Keep that one, or choose another home person in Gramps.`;
  return undefined;
}

/** Whether the duplicate shows only its outline, and the merged record would show its details. */
async function wouldUncover({ before }: Draft, pair: Pair, kept: Data, duplicate: Data): Promise<boolean> {
  if (!isOutline(pair.duplicate)) return false;
  if (pair.kind.name === "person") return !isOutline(pair.kept);
  const parents = ["father_handle", "mother_handle"].map((key) => [key, kept[key] || duplicate[key]]);
  return before.privacy!.isOpen("family", Object.fromEntries(parents) as Data);
}

/** Marks a living person's or family's details as private. It takes out and returns those that cannot have the mark. */
function markPrivate(draft: Draft, record: Data): Data {
  draft.warn(
    `The details of ${idOf(record)} may be those of someone living, so the merge marks them private. ` +
      "The user can remove the marks in Gramps.",
  );
  const name = asData(record["primary_name"]);
  if (["title", "nick", "call", "famnick", "group_as", "date"].some((key) => !isBlank(key, name[key])))
    name["private"] = true;
  for (const [key, list] of Object.entries(record))
    for (const part of key === "child_ref_list" ? [] : asEntries(list)) part["private"] = true;

  const withheld: Data = {};
  for (const key of ["gender", "type", "tag_list"].filter((each) => !isBlank(each, record[each] ?? null))) {
    withheld[key] = record[key];
    delete record[key];
  }
  return withheld;
}

/**
 * Words the values that the merged record has no room for. The words may go into a public note, so a record among them
 * is named without the places around it, and by its ID alone if it is private.
 */
async function wordDifferences({ view }: Draft, kind: Kind, differences: Data): Promise<string[]> {
  const labels: View = {
    get: () => Promise.resolve(undefined),
    async label(name, handle) {
      const record = (await view.get(name, handle)) ?? { gramps_id: handle };
      return joined(" ", record["gramps_id"], !record["private"] && (await kindOf(name).summary(record, labels)));
    },
  };
  const lines = Object.entries(differences).map(async ([key, value]) => {
    const [name = key, field] = Object.entries(kind.fields).find(([, each]) => each.key === key) ?? [];
    return `${labelOf(name)}: ${field ? (await showField(field, differences, labels)).join("; ") : JSON.stringify(value)}`;
  });
  return Promise.all(lines);
}

async function keepInNote(draft: Draft, pair: Pair, kept: Data, differences: Data, isHidden: boolean): Promise<void> {
  const { kind, duplicate } = pair;
  const lines = await wordDifferences(draft, kind, differences);
  if (lines.length === 0) return;
  const text = [`The ${kind.name} ${idOf(duplicate)} was merged into this one. It also had:`, ...lines].join("\n");
  // A note has no notes of its own.
  if (kind.name === "note") return void combine(kind, kept, { text: { string: text } });
  const note = await draft.create("note", { type: "Research", text, private: isHidden });
  kept["note_list"] = [...asList(kept["note_list"]), handleOf(note)];
}

/** Finds the families of two people that have the same partner, and so would be two families of one couple. */
async function twinFamilies({ before }: Draft, { kept, duplicate }: Pair): Promise<Pair[]> {
  const byPartner = async (person: Data): Promise<Map<string, Data>> => {
    const families = (await before.all("family", asHandles(person["family_list"]))).toReversed();
    const keyOfPartner = (family: Data): string =>
      parentsOf(family)
        .map((parent) => (parent === handleOf(person) ? "" : parent))
        .join();
    return new Map(families.filter((each) => parentsOf(each).length === 2).map((each) => [keyOfPartner(each), each]));
  };
  const [ours, theirs] = await Promise.all([byPartner(kept), byPartner(duplicate)]);
  return [...theirs]
    .filter(([partner]) => ours.has(partner))
    .map(([partner, family]) => ({ kind: kindOf("family"), kept: ours.get(partner)!, duplicate: family }));
}

/** Points out what the merged person has two of, since only the user can tell whether those are duplicates too. */
async function warnOfSecondRecords(draft: Draft, { kept, duplicate }: Pair): Promise<void> {
  const { before } = draft;
  const both = (key: string): unknown[] => [kept, duplicate].flatMap((person) => asList(person[key]));
  const own = both("event_ref_list").filter((link) => typeName(asData(link)["role"]) === "Primary");
  const events = await before.all("event", [...new Set(own.map(asHandle))]);
  const groups = {
    births: events.filter(({ type }) => typeName(type) === "Birth"),
    deaths: events.filter(({ type }) => typeName(type) === "Death"),
    "families of parents": await before.all("family", [...new Set(asHandles(both("parent_family_list")))]),
  };
  for (const [name, records] of Object.entries(groups).filter(([, { length }]) => length > 1)) {
    const list = await listRecords(before, name.startsWith("families") ? "family" : "event", records, 5);
    draft.warn(`The merged person has several ${name}, and the first counts. Merge any that are the same:\n${list}`);
  }
}

/** Describes a merge by carrying it out on what is shown, so that the description depends on nothing hidden. */
async function preview(draft: Draft, pairs: readonly Pair[]): Promise<string> {
  const { before } = draft;
  const sections: string[] = [];
  for (const { kind, kept, duplicate } of pairs) {
    const merged = structuredClone(kept);
    // Null stands for a hidden value, which stays.
    const other = structuredClone(Object.fromEntries(Object.entries(duplicate).filter(([key]) => kept[key] !== null)));
    for (const pair of pairs) redirect(other, pair.kind, handleOf(pair.duplicate), handleOf(pair.kept));
    const differences = await wordDifferences(draft, kind, combine(kind, merged, other));
    const users = (await before.referrers(kind.name, handleOf(duplicate))).filter((user) => !draft.isDeleted(user));
    const changes = [
      { kind, handle: handleOf(duplicate), old: duplicate, now: undefined },
      { kind, handle: handleOf(kept), old: kept, now: merged },
    ];
    sections.push(
      await report(
        before,
        changes.map((change) => ({ ...change, shown: change })),
        "planned",
      ),
      differences.length > 0 ? bullets([`Keep in a note, as they differ:\n${bullets(differences)}`]) : "",
      users.length > 0
        ? bullets([`Link these to ${idOf(kept)} instead:\n${await listLinks(before, users, MAX_LISTED_USERS)}`])
        : "",
    );
  }
  return joined(
    "\n",
    "Nothing was saved. The merge would:",
    ...sections,
    ...[...draft.warnings].map((warning) => `Note: ${warning}`),
    before.privacy && "What GRAMPS_PRIVACY hides is not listed here. It is kept too.",
    "If that is what the user wants, call again with preview: false.",
  );
}
