import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { DeskView, Overview } from "../protocol.ts";
import { clock } from "./format.ts";
import { CopyButton } from "./parts/buttons.tsx";
import { failure, isConnected, useReply, versions } from "./server.ts";
import { calls, linkTo, persona, route, sections, type Section } from "./state.ts";
import { Calls } from "./views/calls.tsx";
import { Consent } from "./views/consent.tsx";
import { Items } from "./views/items.tsx";
import { RunAs } from "./views/persona.tsx";
import { Problems } from "./views/problems.tsx";
import { Tasks } from "./views/tasks.tsx";

const kinds = { tools: "tool", prompts: "prompt", resources: "resource" } as const;
const emptyDesk: DeskView = { tasks: [], requests: [], grants: [] };

export function App(): VNode | null {
  const overview = useReply("overview", { as: persona.value }, versions.overview.value);
  const desk = useReply("desk", {}, versions.store.value) ?? emptyDesk;
  const latest = useReply("calls", {}, versions.calls.value);
  useEffect(() => void (calls.value = latest ?? []), [latest]);
  useEffect(() => void (document.title = `${overview?.name ?? "Console"} · Toolwright`), [overview?.name]);
  if (!overview) return <Failure />;

  const { section } = route.value;
  return (
    <>
      <header class="bar">
        <Brand {...overview} />
        <nav aria-label="Sections">
          {sections.map((name) => (
            <a key={name} href={linkTo(name)} aria-current={name === section ? "page" : undefined}>
              {name[0]!.toUpperCase() + name.slice(1)}
              <Tally section={name} overview={overview} desk={desk} />
            </a>
          ))}
        </nav>
        <RunAs {...overview} />
      </header>
      <Problems load={overview.load} />
      {section === "calls" ? (
        <Calls endpoint={overview.endpoint} />
      ) : section === "tasks" ? (
        <Tasks tasks={desk.tasks} />
      ) : section === "consent" ? (
        <Consent {...desk} />
      ) : (
        <Items key={section} section={section} kind={kinds[section]} overview={overview} />
      )}
      <StatusBar {...overview} />
      <Failure />
    </>
  );
}

function Brand({ name }: Overview): VNode {
  return (
    <div class="brand">
      <svg viewBox="0 0 20 20" aria-hidden="true">
        <rect width="20" height="20" rx="5" />
        <path d="M5.5 6.5h9M10 6.5v8" />
      </svg>
      <span>{name}</span>
    </div>
  );
}

/** How many there are; for tasks and consent, how many wait for a person. */
function Tally({ section, overview, desk }: { section: Section; overview: Overview; desk: DeskView }): VNode | null {
  const waiting = {
    tasks: desk.tasks.filter(({ status }) => status === "input_required"),
    consent: desk.requests.filter(({ state }) => state === "pending"),
  };
  const tally = (style: string, { length }: readonly unknown[]): VNode | null =>
    length > 0 ? <span class={style}>{length}</span> : null;
  if (section === "tasks" || section === "consent") return tally("tally waiting", waiting[section]);
  return tally(
    "tally",
    section === "calls" ? calls.value : overview.items.filter(({ kind }) => kind === kinds[section]),
  );
}

function StatusBar({ endpoint, load: { at, took, changed, problems } }: Overview): VNode {
  const isWell = isConnected.value && problems.length === 0;
  const loaded = took === undefined ? "Watching for changes" : `Reloaded ${changed[0]} at ${clock(at)}, in ${took} ms`;
  return (
    <footer class="statusbar">
      <span class={`dot ${isWell ? "good" : "bad"}`} />
      <span role="status">
        {!isConnected.value
          ? "The server has stopped. Its next run prints a new address."
          : isWell
            ? loaded
            : "Waiting for a fix"}
      </span>
      <code>{endpoint ?? "stdio"}</code>
      {endpoint && <CopyButton label="Copy" class="quiet" text={() => endpoint} />}
    </footer>
  );
}

function Failure(): VNode | null {
  return failure.value === undefined ? null : (
    <div class="toast" role="alert">
      <p>{failure.value}</p>
      <button onClick={() => (failure.value = undefined)}>Dismiss</button>
    </div>
  );
}
