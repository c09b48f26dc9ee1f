import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { CallDetail } from "../../protocol.ts";
import { clock, duration } from "../format.ts";
import { CopyButton, Empty, Logs, Part, ProgressBar, Status, toneOf } from "../parts/elements.tsx";
import { ListAndDetail } from "../parts/list-and-detail.tsx";
import { Json, Result } from "../parts/output.tsx";
import { Questions } from "../parts/question.tsx";
import { act, calls, changeDraft, goTo, linkTo, useReply, versions } from "../state.ts";

export function Calls({ endpoint }: { endpoint: string | undefined }): VNode {
  const rows = calls.value.map(({ id, name, outcome, client, startedAt, took }) => ({
    id: String(id),
    title: name,
    tone: toneOf(outcome),
    isAsking: outcome === "asking",
    aside: took === undefined ? undefined : duration(took),
    note: `${clock(startedAt)} · ${client} · ${outcome.replace("-", " ")}`,
  }));
  const clear = rows.length > 0 && (
    <button class="quiet" onClick={() => void act("clear", {}).then(() => goTo("calls"))}>
      Clear
    </button>
  );
  const empty = (
    <Empty title="No calls yet">
      Calls from every client appear here as they happen.{" "}
      {endpoint && (
        <>
          Connect one to <code>{endpoint}</code>.
        </>
      )}
    </Empty>
  );
  return (
    <ListAndDetail
      section="calls"
      rows={rows}
      action={clear}
      empty={empty}
      detail={(id) => <CallPage id={Number(id)} />}
    />
  );
}

/** Shows a call on a page of its own. */
function CallPage({ id }: { id: number }): VNode | null {
  const call = useCall(id);
  if (!call) return call === null ? <Empty title="That call is no longer kept" /> : null;
  const { kind, name, sent, client, user } = call;
  const again = (): void => void act("again", { call: id }).then((next) => next && goTo("calls", next));
  const edit = (): void => {
    changeDraft({ kind, id: name }, { args: sent, call: undefined });
    goTo(`${kind}s`, name);
  };
  return (
    <article aria-label="Call">
      <header class="heading">
        <h1>{name}</h1>
        <Actions {...call}>
          <button onClick={again}>Run again</button>
          {kind !== "resource" && <button onClick={edit}>Edit</button>}
        </Actions>
        <Facts {...call}>
          <span>{clock(call.startedAt)}</span>
          <span>{user === undefined ? `from ${client}` : `from ${client}, as ${user}`}</span>
        </Facts>
      </header>
      <CallBody {...call}>{kind !== "resource" && call.outcome !== "not-found" && <Arguments {...call} />}</CallBody>
    </article>
  );
}

/** Shows a call beside the form that made it. With `isFresh`, it is scrolled into view, and its questions take the focus. */
export function CallOutcome({ id, isFresh }: { id: number; isFresh: boolean }): VNode | null {
  const call = useCall(id);
  const article = useRef<HTMLElement>(null);
  useEffect(() => {
    if (!isFresh || !document.activeElement?.matches("body, .runner *")) return;
    article.current?.scrollIntoView({ block: "nearest" });
    article.current?.querySelector("form")?.focus();
  }, [call?.outcome, call?.questions[0]?.id]);
  if (!call) return null;
  return (
    <article ref={article} class="call" aria-label="Call">
      <header class="verdict">
        <Facts {...call} />
        <Actions {...call} />
      </header>
      <CallBody {...call}>{call.repairs.length > 0 && <Arguments {...call} />}</CallBody>
    </article>
  );
}

function useCall(id: number): CallDetail | null | undefined {
  const summary = calls.value.find((listed) => listed.id === id);
  // A task goes on logging after its call has ended.
  return useReply("call", { call: id }, summary?.outcome === "task" ? versions.store.value : summary?.revision);
}

type Props = CallDetail & { children?: ComponentChildren };

function Facts({ outcome, took, task, children }: Props): VNode {
  return (
    <p class="facts" role="status">
      <Status state={outcome} />
      {took !== undefined && <span>{duration(took)}</span>}
      {children}
      {task && <a href={linkTo("tasks", task)}>Its task</a>}
    </p>
  );
}

/** Shows the buttons for a call. `children` are further buttons that repeat it. */
function Actions({ id, took, canRepeat, children }: Props): VNode {
  return (
    <div class="actions">
      {took === undefined && <button onClick={() => void act("cancel", { call: id })}>Cancel</button>}
      {canRepeat && children}
      {canRepeat && <CopyButton label="Copy as test" text={() => act("asTest", { call: id })} />}
    </div>
  );
}

/** Shows a call's progress, questions, result and log. `children` go ahead of the result. */
function CallBody({ id, took, progress, questions, output, stack, logs, children }: Props): VNode {
  return (
    <>
      {took === undefined && questions.length === 0 && <ProgressBar {...progress} />}
      <Questions
        questions={questions}
        onAnswer={(question, response) => act("answer", { call: id, question, response })}
      />
      {children}
      {output && <Result {...output} />}
      {stack && <Stack text={stack} />}
      <Logs lines={logs.map((line) => (stack ? { ...line, text: line.text.replace(`\n${stack}`, "") } : line))} />
    </>
  );
}

function Arguments({ sent, accepted = sent, repairs }: CallDetail): VNode {
  if (JSON.stringify(sent) === JSON.stringify(accepted)) {
    return (
      <Part title="Arguments">
        <Json value={sent} />
      </Part>
    );
  }
  const shared = Object.keys(sent).filter((name) => Object.hasOwn(accepted, name));
  const inOrder = { ...Object.fromEntries(shared.map((name) => [name, undefined])), ...accepted };
  const repaired = repairs.map(({ path, kind }) => `${path} (${kind})`).join(", ");
  return (
    <div class="pair">
      <Part title="As sent">
        <Json value={sent} other={accepted} mark="old" />
      </Part>
      <Part title={repaired ? "As repaired" : "As the tool got them"}>
        <Json value={inOrder} other={sent} mark="new" />
        {repaired && <p class="hint">Repaired {repaired}</p>}
      </Part>
    </div>
  );
}

/** Shows a stack trace. The frames of libraries, Toolwright and Node are dimmed, so that the author's own stand out. */
function Stack({ text }: { text: string }): VNode {
  const isForeign = (line: string): boolean => /^\s+at (.*(node_modules|node:|\/dist\/|<anonymous>\)))/.test(line);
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
