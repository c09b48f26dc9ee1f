import { signal } from "@preact/signals";
import type { VNode } from "preact";
import type { Target } from "../../../core/target.ts";
import { count } from "../format.ts";
import { Json } from "../parts/json.tsx";
import { Part } from "../parts/section.tsx";
import { useReply, versions } from "../server.ts";

/** It stays chosen from one tool to the next. */
const chosen = signal<Target | undefined>(undefined);

export function Schemas({ tool }: { tool: string }): VNode | null {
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
              <span class={`tally ${findings.some(({ severity }) => severity === "error") ? "bad" : "waiting"}`}>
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
