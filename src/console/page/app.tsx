import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { keptNotes, type LoadReport, type Overview, type StoreView } from "../protocol.ts";
import { failure, outage, outages, useReply, versions } from "./connection.ts";
import { clock } from "./format.ts";
import { CopyButton } from "./parts/elements.tsx";
import { calls, linkTo, persona, route, sections, type Section } from "./state.ts";
import { Calls } from "./views/calls.tsx";
import { Consent } from "./views/consent.tsx";
import { Items } from "./views/items.tsx";
import { RunAs } from "./views/run-as.tsx";
import { Tasks } from "./views/tasks.tsx";

const kinds = { tools: "tool", prompts: "prompt", resources: "resource" } as const;
const emptyStore: StoreView = { tasks: [], requests: [], grants: [] };

export function App(): VNode | null {
  const overview = useReply("overview", { as: persona.value }, versions.overview.value);
  const stored = useReply("stored", {}, versions.store.value) ?? emptyStore;
  const latest = useReply("calls", {}, versions.calls.value);
  useEffect(() => void (calls.value = latest ?? []), [latest]);
  useEffect(() => void (document.title = `${overview?.name ?? "Console"} · Toolwright`), [overview?.name]);
  if (!overview) return <Failure />;

  const { section } = route.value;
  return (
    <>
      <header class="bar">
        <div class="brand">
          <svg viewBox="0 0 20 20" aria-hidden="true">
            <rect width="20" height="20" rx="5" />
            <path d="M5.5 6.5h9M10 6.5v8" />
          </svg>
          <span>{overview.name}</span>
        </div>
        <nav aria-label="Sections">
          {sections.map((name) => (
            <a key={name} href={linkTo(name)} aria-current={name === section ? "page" : undefined}>
              {name[0]!.toUpperCase() + name.slice(1)}
              <Badge section={name} {...overview} {...stored} />
            </a>
          ))}
        </nav>
        <RunAs {...overview} />
      </header>
      <Problems load={overview.load} />
      {section === "calls" ? (
        <Calls {...overview} />
      ) : section === "tasks" ? (
        <Tasks tasks={stored.tasks} />
      ) : section === "consent" ? (
        <Consent {...stored} />
      ) : (
        <Items key={section} section={section} kind={kinds[section]} overview={overview} />
      )}
      <StatusBar {...overview} />
      <Failure />
    </>
  );
}

/** Shows how many items a section has. For tasks and consent, it counts those that wait for a person. */
function Badge({ section, items, tasks, requests }: { section: Section } & Overview & StoreView): VNode | null {
  const { length } = {
    tools: items.filter(({ kind }) => kind === "tool"),
    prompts: items.filter(({ kind }) => kind === "prompt"),
    resources: items.filter(({ kind }) => kind === "resource"),
    calls: calls.value,
    tasks: tasks.filter(({ status }) => status === "input_required"),
    consent: requests.filter(({ state }) => state === "pending"),
  }[section];
  const isWaiting = section === "tasks" || section === "consent";
  return length > 0 ? <span class={isWaiting ? "badge waiting" : "badge"}>{length}</span> : null;
}

function StatusBar({ endpoint, load: { at, took, changed, problems } }: Overview): VNode {
  const isWell = !outage.value && problems.length === 0;
  const loaded = took === undefined ? "Watching for changes" : `Reloaded ${changed[0]} at ${clock(at)}, in ${took} ms`;
  return (
    <footer class="statusbar">
      <span class={`dot ${isWell ? "good" : "bad"}`} />
      <span role="status">{outage.value ? "Not connected" : isWell ? loaded : "Waiting for a fix"}</span>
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

function Problems({ load: { problems, needRestart } }: { load: LoadReport }): VNode {
  return (
    <div class="problems" role="alert">
      {outage.value && <p>{outages[outage.value]}</p>}
      {problems.map(({ origin, message, lines, kept }) => (
        <section>
          <p>
            {origin && <strong>{origin}</strong>}
            <span>{message}</span>
            {kept && <span class="muted">{keptNotes[kept]}</span>}
          </p>
          {lines.length > 0 && (
            <pre class="code">
              {lines.map(({ number, text, isAt }) => (
                <div class={isAt ? "old" : undefined}>
                  <span class="key">{String(number).padStart(3)}</span> {" " + text}
                </div>
              ))}
            </pre>
          )}
        </section>
      ))}
      {needRestart.length > 0 && <p class="restart">Restart to apply the config’s {needRestart.join(" and ")}.</p>}
    </div>
  );
}
