import { kinds } from "../../../src/gramps/model/kinds.ts";

/** A file lists its records in the order of their IDs, and the stand-in in the order in which it is given them. */
export function inOrderOfIds(tree) {
  const keyOf = ({ gramps_id = "", handle }) => `${gramps_id}\0${handle}`;
  const sorted = kinds.map(({ plural }) => [plural, tree[plural].toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1))]);
  return { ...tree, ...Object.fromEntries(sorted) };
}

/** These differ by design: a file has no history, and its pictures are scaled by another program. They have tests of their own. */
const NOT_COMPARED = new Set(["get_recent_changes", "get_media_thumbnail", "get_media_file"]);

/** Calls each read tool on a sample of the records, and returns the answers by their calls. */
export async function answersOf(client, { tree, words, sample = (records) => records }) {
  const handles = (kind) =>
    sample(tree[kinds.find(({ name }) => name === kind)!.plural]).map(({ handle }) => ({ handle }));
  const people = handles("person");
  const special = {
    search: words.map((query) => ({ query, pagesize: 50 })),
    list_objects: [
      ...kinds.flatMap(({ name: kind, prefix }) => [{ kind }, { kind, page: 2, sort: prefix && "-gramps_id" }]),
      { kind: "event", type: "Birth", date: "1850-1860", sort: "date" },
      { kind: "person", gql: "gender = 0 and family_list.length > 0", sort: "surname,birth" },
    ],
    find_by_gramps_id: ["I0001", "F0002", "E0003", "I9999", "i3"].map((gramps_id) => ({ gramps_id })),
    get_relations: people.map(({ handle }, at) => ({ handle, other_handle: people.at(at - 1).handle })),
    get_ancestors: people,
    get_descendants: people,
    parse_date: [{ text: "1850" }],
    find_people: [{ name: words[0] }, { alive_in: 1900 }],
  };
  const answers = {};
  for (const { name, inputSchema } of await client.listTools()) {
    if (NOT_COMPARED.has(name)) continue;
    const calls = special[name] ?? (inputSchema.required ? handles(name.split("_")[1]) : [{}]);
    for (const args of calls) {
      const { text } = await client.call(name, args);
      answers[`${name} ${JSON.stringify(args)}`] = text.replace(/^(?:Server|File): .*/m, "");
    }
  }
  return answers;
}
