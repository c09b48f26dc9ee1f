import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { CallDetail } from "../../protocol.ts";
import { clock, duration } from "../format.ts";
import { CopyButton, Empty, Logs, Part, ProgressBar, Status, toneOf } from "../parts/basics.tsx";
import { Browser } from "../parts/browser.tsx";
import { Json } from "../parts/json.tsx";
import { Result } from "../parts/output.tsx";
import { Question } from "../parts/question.tsx";
import { act, useReply, versions } from "../server.ts";
import { calls, changeDraft, linkTo } from "../state.ts";

const RECENT = 2000;

export function Calls({ endpoint }: { endpoint: string | undefined }): VNode {
  const rows = calls.value.map(({ id, name, outcome, client, startedAt, took }) => ({
    id: String(id),
    title: name,
    tone: toneOf(outcome),
    aside: took === undefined ? undefined : duration(took),
    note: `${clock(startedAt)} · ${client} · ${outcome.replace("-", " ")}`,
  }));
  const clear = rows.length > 0 && (
    <button class="quiet" onClick={() => void act("clear", {}).then(() => location.assign(linkTo("calls")))}>
      Clear
    </button>
  );
  return (
    <Browser section="calls" rows={rows} fallback={rows[0]?.id} action={clear}>
      {(id) =>
        id === undefined ? (
          <Empty title="No calls yet">
            Calls from every client appear here as they happen.{" "}
            {endpoint && (
              <>
                Connect one to <code>{endpoint}</code>.
              </>
            )}
          </Empty>
        ) : (
          <CallView id={Number(id)} onAgain={(next) => location.assign(linkTo("calls", next))} />
        )
      }
    </Browser>
  );
}

/** One call, live. `isBrief` is for a place that shows its name and arguments already. */
export function CallView({
  id,
  onAgain,
  isBrief,
}: {
  id: number;
  onAgain: (id: number) => void;
  isBrief?: boolean;
}): VNode | null {
  const summary = calls.value.find((listed) => listed.id === id);
  // A task goes on logging after its call has ended.
  const call = useReply("call", { call: id }, summary?.outcome === "task" ? versions.store.value : summary?.revision);
  const [isStale] = useState(summary?.took !== undefined && Date.now() - summary.startedAt > RECENT);
  const article = useRef<HTMLElement>(null);
  // Whoever has just pressed Run should see what comes of it, and be able to answer without the mouse.
  useEffect(() => {
    if (!isBrief || !document.activeElement?.matches("body, .runner *") || isStale) return;
    article.current?.scrollIntoView({ block: "nearest" });
    article.current?.querySelector("form")?.focus();
  }, [call?.outcome, call?.questions[0]?.id]);
  if (call === null && !isBrief) return <Empty title="That call is no longer kept" />;
  if (!call) return null;

  const { kind, name, sent, took, output, stack, task, questions } = call;
  const edit = (): void => {
    changeDraft({ kind, id: name }, { args: sent, call: undefined });
    location.assign(linkTo(`${kind}s`, name));
  };
  const actions = (
    <div class="actions">
      {took === undefined && <button onClick={() => void act("cancel", { call: id })}>Cancel</button>}
      {call.canRepeat && (
        <>
          {!isBrief && (
            <button onClick={() => void act("again", { call: id }).then((next) => next && onAgain(next))}>
              Run again
            </button>
          )}
          {!isBrief && kind !== "resource" && <button onClick={edit}>Edit</button>}
          <CopyButton label="Copy as test" text={() => act("asTest", { call: id })} />
        </>
      )}
    </div>
  );
  const facts = (
    <p class="facts" role="status">
      <Status state={call.outcome} />
      {took !== undefined && <span>{duration(took)}</span>}
      {!isBrief && <span>{clock(call.startedAt)}</span>}
      {!isBrief && (
        <span>
          from {call.client}
          {call.user !== undefined && `, as ${call.user}`}
        </span>
      )}
      {task && <a href={linkTo("tasks", task)}>Its task</a>}
    </p>
  );

  return (
    <article ref={article} class="call" aria-label="Call">
      <header class={isBrief ? "verdict" : "heading"}>
        {isBrief ? facts : <h1>{name}</h1>}
        {actions}
        {!isBrief && facts}
      </header>
      {took === undefined && questions.length === 0 && <ProgressBar {...call.progress} />}
      {questions.map((ask) => (
        <Question
          key={ask.id}
          ask={ask}
          onAnswer={(response) => act("answer", { call: id, question: ask.id, response })}
        />
      ))}
      {kind !== "resource" && call.outcome !== "not-found" && <Arguments {...call} isBrief={isBrief} />}
      {output && (
        <Part title="Result">
          <Result {...output} />
        </Part>
      )}
      {stack && <Stack text={stack} />}
      <Logs lines={call.logs.map((line) => (stack ? { ...line, text: line.text.replace(`\n${stack}`, "") } : line))} />
    </article>
  );
}

function Arguments({
  sent,
  accepted = sent,
  repairs,
  isBrief,
}: CallDetail & { isBrief: boolean | undefined }): VNode | null {
  if (isBrief && repairs.length === 0) return null;
  if (JSON.stringify(sent) === JSON.stringify(accepted)) {
    return (
      <Part title="Arguments">
        <Json value={sent} />
      </Part>
    );
  }
  const shared = Object.keys(sent).filter((name) => Object.hasOwn(accepted, name));
  const inOrder = { ...Object.fromEntries(shared.map((name) => [name, undefined])), ...accepted };
  const mended = repairs.map(({ path, kind }) => `${path} (${kind})`).join(", ");
  return (
    <div class="pair">
      <Part title="As sent">
        <Json value={sent} other={accepted} mark="old" />
      </Part>
      <Part title={mended ? "As repaired" : "As the tool got them"}>
        <Json value={inOrder} other={sent} mark="new" />
        {mended && <p class="hint">Repaired {mended}</p>}
      </Part>
    </div>
  );
}

/** The frames of libraries, and of Toolwright and Node, step back so that the author's own stand out. */
function Stack({ text }: { text: string }): VNode {
  const isForeign = (line: string): boolean => /^\s+at (.*(node_modules|node:|file:\/\/|<anonymous>\)))/.test(line);
  return (
    <Part title="Stack">
      <pre class="code text">
        {text.split("\n").map((line) => (
          <div class={isForeign(line) ? "key" : undefined}>{line}</div>
        ))}
      </pre>
    </Part>
  );
}
