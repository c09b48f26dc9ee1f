import { signal } from "@preact/signals";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Target } from "../../../core/target.ts";
import type { Item, Kind, Overview } from "../../protocol.ts";
import { count } from "../format.ts";
import { Empty, Part, Switch } from "../parts/elements.tsx";
import { ListAndDetail } from "../parts/list-and-detail.tsx";
import { Json } from "../parts/output.tsx";
import { useReply, versions, type Section } from "../state.ts";
import { Runner } from "./runner.tsx";

export function Items({ section, kind, overview }: { section: Section; kind: Kind; overview: Overview }): VNode {
  const items = overview.items.filter((item) => item.kind === kind);
  const rows = items.map(({ id, title, description }) => ({ id, title: id, note: description ?? title }));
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
      return <Empty title={`There is no ${kind} ${id}`}>It has been removed, or this caller is not offered it.</Empty>;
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
  };
  return <ListAndDetail {...{ section, rows, empty, detail }} />;
}

/** A result can link to a resource that no list has. */
function unlisted(id: string): Item {
  return { kind: "resource", id, title: undefined, description: undefined, origin: undefined, traits: [], form: {} };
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

/** The chosen target, which is kept from one tool to the next. */
const chosen = signal<Target | undefined>(undefined);

function Schemas({ tool }: { tool: string }): VNode | null {
  const inspection = useReply("inspect", { tool }, versions.overview.value);
  if (!inspection) return null;
  const { original, targets, served } = inspection;
  const shown = targets.find(({ target }) => target === (chosen.value ?? served))!;
  const tokens = (amount: number): VNode => <span class="muted">about {count(amount, "token")}</span>;
  return (
    <>
      <div class="targets" role="group" aria-label="Target">
        {targets.map(({ target, findings }) => (
          <button key={target} aria-pressed={target === shown.target} onClick={() => (chosen.value = target)}>
            {target}
            {findings.length > 0 && (
              <span class={`badge ${findings.some(({ severity }) => severity === "error") ? "bad" : "waiting"}`}>
                {findings.length}
              </span>
            )}
          </button>
        ))}
      </div>
      <Part title="Lint">
        {shown.findings.length === 0 && <p class="muted">No findings for {shown.target}.</p>}
        {shown.findings.map(({ severity, rule, path, message }) => (
          <div class="finding">
            <span class={`status ${severity === "error" ? "bad" : "waiting"}`}>{severity}</span>
            <code>{[rule, path || []].flat().join(" at ")}</code>
            <p>{message}</p>
          </div>
        ))}
      </Part>
      <div class="pair">
        <Part title="As written" aside={tokens(original.tokens)}>
          <Json value={original.listing} other={shown.listing} mark="old" />
        </Part>
        <Part
          title={shown.target === served ? `As served (${served})` : `For ${shown.target}`}
          aside={tokens(shown.tokens)}
        >
          <Json value={shown.listing} other={original.listing} mark="new" />
        </Part>
      </div>
    </>
  );
}
