import { signal } from "@preact/signals";
import type { VNode } from "preact";
import type { Target } from "../../../core/target.ts";
import type { DiffBlock } from "../../protocol.ts";
import { useReply, versions } from "../connection.ts";
import { count } from "../format.ts";
import { Part } from "../parts/elements.tsx";
import { JsonLine } from "../parts/json.tsx";
import { persona } from "../state.ts";

/** The chosen target, which is kept from one tool to the next. */
const chosen = signal<Target | undefined>(undefined);

/** Shows a tool as it is written beside what a target receives, with the reason for each change. */
export function Schema({ tool }: { tool: string }): VNode | null {
  const inspection = useReply("inspect", { tool, target: chosen.value, as: persona.value }, versions.overview.value);
  if (!inspection) return null;
  const { targets, served, shown, tokens, blocks } = inspection;
  const { purpose, findings } = targets.find(({ target }) => target === shown)!;
  return (
    <>
      <div class="part">
        <div class="targets" role="group" aria-label="Target">
          {targets.map((one) => (
            <button
              key={one.target}
              title={one.purpose}
              aria-pressed={one.target === shown}
              onClick={() => (chosen.value = one.target)}
            >
              {one.target}
              {one.findings.length > 0 && (
                <span class={`badge ${one.findings.some(({ severity }) => severity === "error") ? "bad" : "waiting"}`}>
                  {one.findings.length}
                </span>
              )}
            </button>
          ))}
        </div>
        <p class="muted">{purpose}</p>
      </div>
      <Part title="Lint">
        {findings.length === 0 && <p class="muted">No findings for {shown}.</p>}
        {findings.map(({ severity, rule, path, message }) => (
          <div class="finding">
            <span class={`status ${severity === "error" ? "bad" : "waiting"}`}>{severity}</span>
            <code>{[rule, path || []].flat().join(" at ")}</code>
            <p>{message}</p>
          </div>
        ))}
      </Part>
      <div class="diff" style={{ "--blocks": blocks.length }}>
        <Pane title="As written" side="before" tokens={tokens.before} blocks={blocks} />
        <Pane
          title={shown === served ? `As served (${served})` : `For ${shown}`}
          side="after"
          tokens={tokens.after}
          blocks={blocks}
        />
      </div>
    </>
  );
}

interface PaneProps {
  title: string;
  side: "before" | "after";
  tokens: number;
  blocks: readonly DiffBlock[];
}

/** Shows one side. Each block takes a row of a grid that both sides share, so they stay in line when text wraps. */
function Pane({ title, side, tokens, blocks }: PaneProps): VNode {
  const lines = blocks.flatMap((block) => block[side]);
  const following = new Map(lines.map((line, index) => [line, lines[index + 1]]));
  const mark = side === "before" ? "old" : "new";
  return (
    <Part title={title} aside={<span class="muted">about {count(tokens, "token")}</span>}>
      <div class="code json">
        {blocks.map(({ [side]: own, reasons }) => (
          <div class={`block ${reasons.length > 0 ? "changed" : ""}`}>
            {own.map((line) => (
              <JsonLine line={line} next={following.get(line)} mark={reasons.length > 0 ? mark : undefined} />
            ))}
            {side === "after" && reasons.map((reason) => <p role="note">{reason}</p>)}
          </div>
        ))}
      </div>
    </Part>
  );
}
