import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Item, Kind, Overview } from "../../protocol.ts";
import { Empty, Switch } from "../parts/elements.tsx";
import { ListAndDetail } from "../parts/list-and-detail.tsx";
import type { Section } from "../state.ts";
import { Runner } from "./runner.tsx";
import { Schema } from "./schema.tsx";

export function Items({ section, kind, overview }: { section: Section; kind: Kind; overview: Overview }): VNode {
  const items = overview.items.filter((item) => item.kind === kind);
  const rows = items.map(({ id, title, description, origin, api }) => ({
    id,
    title: id,
    note: description ?? title,
    // The origin of an imported API's tool has its method and path.
    keywords: api ? origin : title,
  }));
  const [tab, setTab] = useState<"Try" | "Schema">("Try");
  const empty = (
    <Empty title={`No ${section} for this caller`}>
      Save a file in <code>{section}/</code> and it appears here, or try <code>toolwright generate {kind} Name</code>.
      “Run as” chooses another profile or user.
    </Empty>
  );
  const detail = (id: string): VNode => {
    const item = items.find((listed) => listed.id === id) ?? (kind === "resource" ? unlisted(id) : undefined);
    if (!item)
      return (
        <Empty title={`There is no ${kind} ${id}`}>
          It was removed or does not load, or this caller is not offered it.
        </Empty>
      );
    return (
      <>
        <Heading {...item}>
          {kind === "tool" && (
            <Switch label="View" choices={["Try", "Schema"] as const} value={tab} onChange={setTab} />
          )}
        </Heading>
        {tab === "Try" ? <Runner item={item} /> : <Schema tool={item.id} />}
      </>
    );
  };
  return <ListAndDetail {...{ section, rows, empty, detail }} />;
}

/** A result can link to a resource that no list has. */
function unlisted(id: string): Item {
  return { kind: "resource", id, title: undefined, description: undefined, origin: undefined, traits: [], form: {} };
}

function Heading({ id, title, description, origin, traits, api, children }: Item & { children: VNode | false }): VNode {
  return (
    <header class="heading">
      <h1>{id}</h1>
      {children}
      {(title ?? description) && <p class="about">{[title ?? [], description ?? []].flat().join(": ")}</p>}
      <p class="facts">
        {traits.map((trait) => (
          <span class={`trait ${trait === "destructive" ? "bad" : ""}`}>{trait}</span>
        ))}
        <span>{origin}</span>
      </p>
      {api?.missingCredential && <p class="problem">It has no credential. Set {api.missingCredential}.</p>}
    </header>
  );
}
