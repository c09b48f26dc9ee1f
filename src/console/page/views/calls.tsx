import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { stringifyExact } from "../../../core/numerals.ts";
import type { Item, Overview } from "../../protocol.ts";
import { act } from "../connection.ts";
import { typeIn } from "../form/fields.ts";
import { clock, duration, stateInWords } from "../format.ts";
import { ActionButton, usePauseOn } from "../parts/action.tsx";
import { Actions, Arguments, CallBody, Facts, HttpRequest, useCall } from "../parts/call.tsx";
import { Empty, toneOf } from "../parts/elements.tsx";
import { ListAndDetail } from "../parts/list-and-detail.tsx";
import { calls, changeDraft, goTo } from "../state.ts";

export function Calls({ endpoint, items }: Overview): VNode {
  const rows = calls.value.map(({ id, name, outcome, client, outer, startedAt, took }) => ({
    id: String(id),
    title: name,
    tone: toneOf(outcome),
    aside: took === undefined ? undefined : duration(took),
    note: `${clock(startedAt)} · ${outer ? `by ${outer.name}` : client} · ${stateInWords(outcome)}`,
  }));
  const clear = (): Promise<void> => act("clear", {}).then(() => goTo("calls"));
  const action = rows.length > 0 && (
    <ActionButton class="quiet" action={clear}>
      Clear
    </ActionButton>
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
  const detail = (id: string): VNode => <CallPage id={Number(id)} items={items} />;
  return <ListAndDetail section="calls" {...{ rows, action, empty, detail }} />;
}

/** Shows a call on a page of its own. */
function CallPage({ id, items }: { id: number; items: readonly Item[] }): VNode | null {
  const call = useCall(id);
  // When the call ends, Run again can take the place of Cancel.
  const isRunning = Boolean(call && call.took === undefined);
  const wasRunning = useRef(false);
  wasRunning.current ||= isRunning;
  usePauseOn(wasRunning.current && !isRunning ? "ended" : "");
  if (!call) return call === null ? <Empty title="That call is no longer kept" /> : null;
  const { kind, name, sent, editable = sent, client, user } = call;
  const again = (): Promise<unknown> => act("again", { call: id }).then((next) => next && goTo("calls", next));
  const edit = (): void => {
    const form = items.find((item) => item.kind === kind && item.id === name)?.form;
    changeDraft(
      { kind, id: name },
      form
        ? { mode: "Form", typed: typeIn(form, editable), json: undefined, calls: undefined }
        : { mode: "JSON", json: stringifyExact(editable, 2), calls: undefined },
    );
    goTo(`${kind}s`, name);
  };
  return (
    <article aria-label="Call">
      <header class="heading">
        <h1>{name}</h1>
        <Actions {...call}>
          <ActionButton action={again}>Run again</ActionButton>
          {kind !== "resource" && <button onClick={edit}>Edit</button>}
        </Actions>
        <Facts {...call}>
          <span>{clock(call.startedAt)}</span>
          <span>{user === undefined ? `from ${client}` : `from ${client}, as ${user}`}</span>
        </Facts>
      </header>
      <CallBody {...call}>
        {kind !== "resource" && call.outcome !== "not-found" && <Arguments {...call} />}
        {call.callsApi && call.accepted && <HttpRequest of={{ call: id }} />}
      </CallBody>
    </article>
  );
}
