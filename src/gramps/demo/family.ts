// The family that `--demo` serves, as Gramps XML. Its people, places and sources are all invented.
// It has something for each tool to find: an adoption, a second marriage, a county that changed, living people, a private
// note, a person who was entered twice (I0006 and I0023), and a burial before a death (I0009).

type Event = [type: string, date: string, place?: string, citation?: string, description?: string];

interface Person {
  /** The first name is also the handle, with a number where it is shared. */
  readonly key: string;
  readonly surname: string;
  readonly gender: "F" | "M";
  readonly events: readonly Event[];
  /** Further elements. */
  readonly more?: string;
}

interface Family {
  readonly father: string;
  readonly mother: string;
  readonly marriage: Event;
  readonly children: readonly string[];
  readonly adopted?: string;
}

const person = (key: string, surname: string, gender: "F" | "M", events: Event[], more?: string): Person => ({
  key,
  surname,
  gender,
  events,
  more,
});

const inCensus = (role: string, age: number): string =>
  `<eventref hlink="_census" role="${role}"><attribute type="Age" value="${age}"/></eventref>`;

const people: readonly Person[] = [
  person(
    "Josiah",
    "Quillfeather",
    "M",
    [
      ["Birth", "about 1818", "aldermere"],
      ["Occupation", "1851", "aldermere", "", "Miller"],
      ["Death", "1889-11-02", "aldermere", "burials"],
    ],
    inCensus("Primary", 43),
  ),
  person(
    "Hannah",
    "Thistlewood",
    "F",
    [
      ["Birth", "1822-05-14", "brackenby"],
      ["Death", "1866-02-20", "aldermere", "burials"],
    ],
    inCensus("Primary", 38),
  ),
  person(
    "Edwin",
    "Quillfeather",
    "M",
    [
      ["Birth", "1846-03-09", "aldermere", "baptisms"],
      ["Occupation", "1881", "saltwick", "", "Harbour clerk"],
      ["Death", "1921-08-30", "saltwick"],
    ],
    inCensus("Primary", 15),
  ),
  person(
    "Martha",
    "Quillfeather",
    "F",
    [
      ["Birth", "1849-10-21", "aldermere", "baptisms"],
      ["Emigration", "1874", "saltwick", "", "Sailed on the Marigold"],
      ["Death", "1930", "port-ellery"],
    ],
    `${inCensus("Primary", 11)}<objref hlink="_letter"/><noteref hlink="_question"/><tagref hlink="_todo"/>`,
  ),
  person("Samuel", "Quillfeather", "M", [
    ["Birth", "1853-01-17", "aldermere", "baptisms"],
    ["Death", "1855-12-04", "aldermere", "burials"],
  ]),
  person("Clara", "Marrowby", "F", [
    ["Birth", "1850-07-02", "saltwick"],
    ["Death", "1928-01-15", "saltwick"],
  ]),
  person("Tobias", "Fennimore", "M", [
    ["Birth", "about 1845"],
    ["Death", "1912", "port-ellery"],
  ]),
  person("Prudence", "Oakhollow", "F", [
    ["Birth", "1831"],
    ["Death", "1904-04-11", "aldermere", "burials"],
  ]),
  person("Walter", "Quillfeather", "M", [
    ["Birth", "1870-06-25", "aldermere", "baptisms"],
    ["Death", "1941-03-18", "aldermere"],
    ["Burial", "1914-03-22", "aldermere", "burials"],
  ]),
  person("Arthur", "Quillfeather", "M", [
    ["Birth", "1876-09-12", "saltwick"],
    ["Death", "1958-12-01", "saltwick"],
  ]),
  person("Lydia", "Quillfeather", "F", [
    ["Birth", "1879-02-03", "saltwick"],
    ["Death", "1967", "brackenby"],
  ]),
  person(
    "Nell",
    "Quillfeather",
    "F",
    [
      ["Birth", "about 1884"],
      ["Death", "1950", "saltwick"],
    ],
    '<noteref hlink="_adoption"/>',
  ),
  person("Ida", "Fennimore", "F", [["Birth", "1877-04-19", "port-ellery"]]),
  person("Beatrix", "Lindqvist", "F", [
    ["Birth", "1880-11-27"],
    ["Death", "1961-05-06", "saltwick"],
  ]),
  person(
    "Hugh",
    "Quillfeather",
    "M",
    [
      ["Birth", "1911-01-08", "saltwick"],
      ["Military Service", "1940", "", "", "Signalman"],
      ["Death", "1994-10-10", "brackenby"],
    ],
    '<noteref hlink="_confidence"/>',
  ),
  person("Winifred", "Quillfeather", "F", [
    ["Birth", "1914-07-30", "saltwick"],
    ["Death", "2003-02-14", "saltwick"],
  ]),
  person("Moira", "Dunmarrow", "F", [
    ["Birth", "1921-03-03", "brackenby"],
    ["Death", "2009-06-21", "brackenby"],
  ]),
  person("Peter", "Quillfeather", "M", [["Birth", "1956-04-04", "brackenby"]]),
  person("Anjali", "Veranath", "F", [["Birth", "1959-09-16"]]),
  person(
    "Rosa",
    "Quillfeather",
    "F",
    [["Birth", "1988-12-12", "brackenby"]],
    "<address><street>4 Invented Lane</street></address>",
  ),
  person("Felix", "Quillfeather", "M", [["Birth", "1991-05-23", "brackenby"]]),
  person("Barnaby", "Marrowby", "M", [
    ["Birth", "1819", "saltwick"],
    ["Death", "1893", "saltwick"],
  ]),
  person("Clara2", "Marrowbie", "F", [["Birth", "about 1850", "saltwick"]]),
];

const families: readonly Family[] = [
  {
    father: "Josiah",
    mother: "Hannah",
    marriage: ["Marriage", "1844-06-01", "brackenby"],
    children: ["Edwin", "Martha", "Samuel"],
  },
  { father: "Josiah", mother: "Prudence", marriage: ["Marriage", "1868-09-19", "aldermere"], children: ["Walter"] },
  {
    father: "Edwin",
    mother: "Clara",
    marriage: ["Marriage", "1874-04-25", "saltwick"],
    children: ["Arthur", "Lydia", "Nell"],
    adopted: "Nell",
  },
  { father: "Tobias", mother: "Martha", marriage: ["Marriage", "1875", "port-ellery"], children: ["Ida"] },
  {
    father: "Arthur",
    mother: "Beatrix",
    marriage: ["Marriage", "1908-08-08", "saltwick"],
    children: ["Hugh", "Winifred"],
  },
  { father: "Hugh", mother: "Moira", marriage: ["Marriage", "1947-05-17", "brackenby"], children: ["Peter"] },
  { father: "Peter", mother: "Anjali", marriage: ["Marriage", "1985-07-06", "brackenby"], children: ["Rosa", "Felix"] },
  { father: "Barnaby", mother: "", marriage: ["Marriage", "before 1850"], children: ["Clara"] },
];

export const LETTER = `Port Ellery, 3 May 1877

Dear Edwin,

We have a daughter, born on the 19th of last month, and we call her Ida. Tobias has work at the sawmill.
Tell Father that I am well, and give my love to Clara and little Arthur.

Your sister, Martha
`;

const OTHER_RECORDS = `
<tags><tag handle="_todo" name="ToDo" color="#cc0000" priority="0"/></tags>
<citations>
  <citation handle="_baptisms" id="C0001"><page>Baptisms, 1840 to 1875</page><confidence>4</confidence><sourceref hlink="_register"/></citation>
  <citation handle="_burials" id="C0002"><page>Burials, 1850 to 1945</page><confidence>3</confidence><sourceref hlink="_register"/></citation>
  <citation handle="_household" id="C0003"><page>Aldermere, household 17</page><confidence>3</confidence><sourceref hlink="_returns"/></citation>
</citations>
<sources>
  <source handle="_register" id="S0001"><stitle>Aldermere parish register</stitle><reporef hlink="_archive" callno="PR/12"/></source>
  <source handle="_returns" id="S0002"><stitle>Census of Westmarch, 1861</stitle><reporef hlink="_archive" medium="Film"/></source>
</sources>
<places>
  <placeobj handle="_england" id="P0001" type="Country"><pname value="England"/></placeobj>
  <placeobj handle="_westmarch" id="P0002" type="County"><pname value="Westmarch"/><placeref hlink="_england"/></placeobj>
  <placeobj handle="_fenshire" id="P0003" type="County"><pname value="Fenshire"/><placeref hlink="_england"/></placeobj>
  <placeobj handle="_aldermere" id="P0004" type="Village"><pname value="Aldermere"/>
    <placeref hlink="_westmarch"><dateval val="1888" type="before"/></placeref>
    <placeref hlink="_fenshire"><dateval val="1888" type="from"/></placeref>
  </placeobj>
  <placeobj handle="_brackenby" id="P0005" type="Town"><pname value="Brackenby"/><placeref hlink="_westmarch"/></placeobj>
  <placeobj handle="_saltwick" id="P0006" type="Town"><pname value="Saltwick Quay"/><placeref hlink="_fenshire"/></placeobj>
  <placeobj handle="_canada" id="P0007" type="Country"><pname value="Canada"/></placeobj>
  <placeobj handle="_port-ellery" id="P0008" type="Town"><pname value="Port Ellery"/><placeref hlink="_canada"/></placeobj>
</places>
<objects><object handle="_letter" id="O0001"><file src="letter.txt" mime="text/plain" description="Martha's letter home"/><dateval val="1877-05-03"/></object></objects>
<repositories><repository handle="_archive" id="R0001"><rname>Westmarch Record Office</rname><type>Archive</type></repository></repositories>
<notes>
  <note handle="_question" id="N0001" type="Research"><text>Did Martha meet Tobias on board, or before? No passenger list has been found.</text></note>
  <note handle="_adoption" id="N0002" type="Person Note"><text>Edwin and Clara took Nell in after a shipwreck. Her birth name is unknown.</text></note>
  <note handle="_confidence" id="N0003" type="Person Note" priv="1"><text>This note is marked private, so it is hidden by default.</text></note>
</notes>
<bookmarks><bookmark target="person" hlink="_Martha"/></bookmarks>`;

const idAt = (prefix: string, index: number): string => prefix + `${index + 1}`.padStart(4, "0");
const link = (element: string, handle = ""): string => handle && `<${element} hlink="_${handle}"/>`;

export function demoXml(): string {
  const events: string[] = [];
  const addEvent = (
    [type, date, place, citation, description = ""]: Event,
    handle = idAt("E", events.length),
  ): string => {
    const [day, modifier] = date.split(" ").toReversed();
    events.push(`<event handle="_${handle}" id="${idAt("E", events.length)}"><type>${type}</type>
      <dateval val="${day}"${modifier ? ` type="${modifier}"` : ""}/>${link("place", place)}
      <description>${description}</description>${link("citationref", citation)}</event>`);
    return handle;
  };
  const linksTo = (element: string, has: (family: Family) => boolean): string =>
    families.map((family, index) => (has(family) ? link(element, idAt("F", index)) : "")).join("");

  addEvent(["Census", "1861-04-07", "aldermere", "household", "The household at the mill"], "census");
  const personElements = people.map(
    ({ key, surname, gender, events: own, more = "" }, index) => `
    <person handle="_${key}" id="${idAt("I", index)}"><gender>${gender}</gender>
      <name><first>${key.replace(/\d/, "")}</first><surname>${surname}</surname></name>
      ${own.map((event) => link("eventref", addEvent(event))).join("")}${more}
      ${linksTo("childof", ({ children }) => children.includes(key))}
      ${linksTo("parentin", ({ father, mother }) => father === key || mother === key)}
    </person>`,
  );
  const familyElements = families.map(
    ({ father, mother, marriage, children, adopted }, index) => `
    <family handle="_${idAt("F", index)}" id="${idAt("F", index)}"><rel type="Married"/>
      ${link("father", father)}${link("mother", mother)}<eventref hlink="_${addEvent(marriage)}" role="Family"/>
      ${children.map((child) => `<childref hlink="_${child}"${child === adopted ? ' frel="Adopted" mrel="Adopted"' : ""}/>`).join("")}
    </family>`,
  );
  return `<database xmlns="http://gramps-project.org/xml/1.7.2/"><events>${events.join("")}</events>
    <people home="_Rosa">${personElements.join("")}</people><families>${familyElements.join("")}</families>
    ${OTHER_RECORDS}</database>`;
}
