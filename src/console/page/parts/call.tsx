// The parts of a call that its own page and the form that made it both show.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { getOwn } from "../../../core/json.ts";
import type { Api, CallDetail } from "../../protocol.ts";
import { act, useReply, versions } from "../connection.ts";
import { duration } from "../format.ts";
import { ViewPreview } from "../preview/preview.tsx";
import { calls, linkTo } from "../state.ts";
import { ActionButton } from "./action.tsx";
import { CopyButton, Logs, Part, ProgressBar, Status } from "./elements.tsx";
import { Json } from "./json.tsx";
import { Result } from "./output.tsx";
import { Questions } from "./question.tsx";

export function useCall(id: number): CallDetail | null | undefined {
  const summary = calls.value.find((listed) => listed.id === id);
  // A task goes on logging after its call has ended.
  return useReply("call", { call: id }, summary?.outcome === "task" ? versions.store.value : summary?.revision);
}

type Props = CallDetail & { children?: ComponentChildren };

export function Facts({ outcome, took, task, outer, children }: Props): VNode {
  return (
    <p class="facts" role="status">
      <Status state={outcome} />
      {took !== undefined && <span>{duration(took)}</span>}
      {children}
      {outer && <a href={linkTo("calls", outer.id)}>Called by {outer.name}</a>}
      {task && <a href={linkTo("tasks", task)}>Its task</a>}
    </p>
  );
}

/** Shows the buttons for a call. `children` are further buttons that repeat it. */
export function Actions({ id, took, outer, canRepeat, children }: Props): VNode {
  // An inner call shares its cancellation with others, so only the outer call can be cancelled.
  const canCancel = took === undefined && !outer;
  return (
    <div class="actions">
      {canCancel && <ActionButton action={() => act("cancel", { call: id })}>Cancel</ActionButton>}
      {canRepeat && children}
      {canRepeat && <CopyButton label="Copy as test" text={() => act("asTest", { call: id })} />}
    </div>
  );
}

/** Shows a call's progress, questions, inner calls, result and log. `children` go ahead of the inner calls. */
export function CallBody(call: Props): VNode {
  const { id, name, took, progress, questions, output, isCutShort, stack, logs, children } = call;
  const loadWhole = isCutShort ? () => act("wholeOutput", { call: id }) : undefined;
  return (
    <>
      {took === undefined && questions.length === 0 && <ProgressBar {...progress} />}
      <Questions
        asker={id}
        questions={questions}
        onAnswer={(question, response) => act("answer", { call: id, question, response })}
      />
      {children}
      <InnerCalls outer={id} />
      {name === "search_tools" && <FoundTools data={output?.structuredContent} />}
      <ViewPreview key={id} call={call} />
      {output && <Result {...{ name, output, loadWhole }} of={{ call: String(id) }} />}
      {stack && <Stack text={stack} />}
      <Logs lines={logs.map((line) => (stack ? { ...line, text: line.text.replace(`\n${stack}`, "") } : line))} />
    </>
  );
}

/** Lists the calls that a script, `call_tool` or `ctx.call` has made, in order. */
function InnerCalls({ outer }: { outer: number }): VNode | null {
  const inner = calls.value.filter((call) => call.outer?.id === outer).toReversed();
  return inner.length === 0 ? null : (
    <Part title="Its calls">
      <ol class="inner">
        {inner.map(({ id, name, outcome, took }) => (
          <li key={id}>
            <a href={linkTo("calls", id)}>{name}</a>
            <Status state={outcome} />
            <time>{took !== undefined && duration(took)}</time>
          </li>
        ))}
      </ol>
    </Part>
  );
}

function FoundTools({ data }: { data: unknown }): VNode | null {
  const names = [getOwn(data, "tools") ?? []].flat().map((tool) => String(getOwn(tool, "name")));
  return names.length === 0 ? null : (
    <Part title="Found">
      <p class="found">
        {names.map((name) => (
          <a href={linkTo("tools", name)}>{name}</a>
        ))}
      </p>
    </Part>
  );
}

type RequestProps = { of: Parameters<Api["dryRun"]>[0] };

/** Shows the request of an imported API's tool. It is built only on demand, since that looks up credentials. */
export function HttpRequest({ of }: RequestProps): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>HTTP request</summary>
      {isOpen && <RequestText of={of} />}
    </details>
  );
}

function RequestText({ of }: RequestProps): VNode | null {
  const reply = useReply("dryRun", of, versions.overview.value);
  if (!reply) return null;
  return (
    <div class={`result ${reply.isError ? "failed" : ""}`}>
      <pre class="code text">{reply.text}</pre>
      <p class="hint">It is built from the current document, with credentials masked. Showing it sends nothing.</p>
    </div>
  );
}

export function Arguments({ name: tool, sent, accepted = sent, repairs }: CallDetail): VNode {
  const { code, ...others } = sent;
  if (tool === "run_code" && typeof code === "string" && Object.keys(others).length === 0) {
    return (
      <Part title="Script">
        <pre class="code text">{code}</pre>
      </Part>
    );
  }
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
