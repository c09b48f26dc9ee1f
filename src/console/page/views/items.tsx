import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Item, Kind, Overview } from "../../protocol.ts";
import { Switch } from "../parts/buttons.tsx";
import { ListAndDetail } from "../parts/list-and-detail.tsx";
import { Empty } from "../parts/section.tsx";
import type { Section } from "../state.ts";
import { Runner } from "./runner.tsx";
import { Schemas } from "./schemas.tsx";

export function Items({ section, kind, overview }: { section: Section; kind: Kind; overview: Overview }): VNode {
  const items = overview.items.filter((item) => item.kind === kind);
  const rows = items.map(({ id, title, description }) => ({ id, title: id, note: description ?? title }));
  const [tab, setTab] = useState<"Try" | "Schema">("Try");
  return (
    <ListAndDetail {...{ section, rows }}>
      {(id) => {
        const item = items.find((listed) => listed.id === id) ?? (kind === "resource" && id ? unlisted(id) : undefined);
        if (!item) return <Missing {...{ section, kind, id }} />;
        return (
          <>
            <Heading {...item}>
              {kind === "tool" && (
                <Switch label="View" choices={["Try", "Schema"] as const} value={tab} onChange={setTab} />
              )}
            </Heading>
            {tab === "Try" ? <Runner item={item} /> : <Schemas tool={item.id} />}
          </>
        );
      }}
    </ListAndDetail>
  );
}

/** A result can link to a resource that no list has. */
function unlisted(id: string): Item {
  return { kind: "resource", id, title: undefined, description: undefined, origin: undefined, traits: [], form: {} };
}

function Missing({ section, kind, id }: { section: Section; kind: Kind; id: string | undefined }): VNode {
  return id === undefined ? (
    <Empty title={`No ${section} for this caller`}>
      Save a file in <code>{section}/</code> and it appears here, or try <code>toolwright generate {kind} Name</code>.
      “Run as” chooses another profile or user.
    </Empty>
  ) : (
    <Empty title={`There is no ${kind} ${id}`}>It has been removed, or this caller is not offered it.</Empty>
  );
}

function Heading({ id, title, description, origin, traits, children }: Item & { children: VNode | false }): VNode {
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
    </header>
  );
}
