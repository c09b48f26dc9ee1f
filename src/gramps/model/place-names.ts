// Matching places by what people call them.
import { asData, asEntries, asHandles, asText, handleOf, idOf, type Data, type Table } from "../data.ts";
import { foldText } from "../wording.ts";
import { placeNameOf } from "./summaries.ts";

const states = `AL Alabama,AK Alaska,AZ Arizona,AR Arkansas,CA California,CO Colorado,CT Connecticut,DE Delaware,
DC District of Columbia,FL Florida,GA Georgia,HI Hawaii,ID Idaho,IL Illinois,IN Indiana,IA Iowa,KS Kansas,KY Kentucky,
LA Louisiana,ME Maine,MD Maryland,MA Massachusetts,MI Michigan,MN Minnesota,MS Mississippi,MO Missouri,MT Montana,
NE Nebraska,NV Nevada,NH New Hampshire,NJ New Jersey,NM New Mexico,NY New York,NC North Carolina,ND North Dakota,OH Ohio,
OK Oklahoma,OR Oregon,PA Pennsylvania,RI Rhode Island,SC South Carolina,SD South Dakota,TN Tennessee,TX Texas,UT Utah,
VT Vermont,VA Virginia,WA Washington,WV West Virginia,WI Wisconsin,WY Wyoming`;

/** The full names that common short forms stand for, all folded. */
const fullNames = new Map([
  ...states
    .toLowerCase()
    .split(/,\s*/)
    .map((state) => [state.slice(0, 2), state.slice(3)] as const),
  ...["us", "usa", "united states of america"].map((name) => [name, "united states"] as const),
  ["uk", "united kingdom"],
]);

function inFull(name: string): string {
  return fullNames.get(foldText(name).replaceAll(".", "")) ?? foldText(name);
}

/** Returns the places that names from the inside out, such as Leeds and England, may mean. */
export function placesCalled(names: readonly string[], places: Table, mayBeShort = true): Data[] {
  const [name = "", ...outer] = names;
  return [...places.values()].filter(
    (place) =>
      (isCalled(place, name, mayBeShort) && liesIn(place, outer, places)) ||
      (outer.length > 0 && isCalled(place, names.join(", "))),
  );
}

/** Whether `name` is one of a place's names, its ID, its handle, or its ID and name as results show them. */
export function isCalled(place: Data, name: string, mayBeShort = true): boolean {
  const names = [place["name"], ...asEntries(place["alt_names"])].map((entry) => asData(entry)["value"]);
  if ([handleOf(place), idOf(place), `${idOf(place)} ${placeNameOf(place)}`].includes(name)) return true;
  const fold = mayBeShort ? inFull : foldText;
  return [...names, place["title"]].some((each) => each && fold(asText(each)) === fold(name));
}

export function around(place: Data, places: Table): Data[] {
  return asEntries(asHandles(place["placeref_list"]).map((handle) => places.get(handle)));
}

/** Whether the names are those of places around this one, in order. Levels may be left out. */
export function liesIn(place: Data, names: readonly string[], places: Table, path: readonly Data[] = []): boolean {
  if (names.length === 0) return true;
  return around(place, places).some((outer) => {
    if (path.includes(outer)) return false;
    return liesIn(outer, isCalled(outer, names[0]!) ? names.slice(1) : names, places, [...path, place]);
  });
}
