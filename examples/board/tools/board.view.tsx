/** @jsxImportSource preact */
import { render } from "preact";
import { useSyncExternalStore } from "preact/compat";
import { useState } from "preact/hooks";
import { connect, type DataOf, type ViewResult } from "toolwright/view";
import type board from "./board.ts";
import type { move, remove } from "./ticket.ts";
import "./board.css";

type Data = DataOf<typeof board>;
type Ticket = Data["tickets"][number];

const COLUMNS = ["open", "doing", "done"] as const;
const view = connect<typeof board, { hidesDone: boolean }>();

function Board() {
  const { data, error, state } = useSyncExternalStore(view.subscribe, view.getSnapshot);
  const [latest, setLatest] = useState<Data>();
  const [failure, setFailure] = useState<string>();
  const tickets = (latest ?? data)?.tickets;
  if (!tickets) return <p>{error ?? "Loading…"}</p>;

  async function apply(change: Promise<ViewResult<Data>>, summary: string) {
    try {
      setLatest((await change).data);
      setFailure(undefined);
      if (view.getSnapshot().capabilities.updateModelContext) await view.updateModelContext(summary);
    } catch (cause) {
      setFailure((cause as Error).message);
    }
  }

  function card({ id, title, column }: Ticket) {
    const next = COLUMNS[COLUMNS.indexOf(column) + 1];
    const advance = () =>
      apply(view.call<typeof move>("ticket_move", { id, column: next! }), `The user moved #${id} to ${next}.`);
    const discard = () => apply(view.call<typeof remove>("ticket_remove", { id }), `The user deleted #${id}.`);
    return (
      <li key={id}>
        <span class="muted">#{id}</span> {title}
        <div>
          {next && <button onClick={() => void advance()}>{next === "doing" ? "Start" : "Finish"}</button>}
          {!next && <button onClick={() => void discard()}>Delete</button>}
          <button onClick={() => void view.sendMessage(`How should we go about ticket #${id}?`)}>Discuss</button>
        </div>
      </li>
    );
  }

  const hidesDone = state?.hidesDone ?? false;
  return (
    <>
      <main>
        {COLUMNS.filter((column) => column !== "done" || !hidesDone).map((column) => (
          <section key={column} aria-label={column}>
            <h2>{column}</h2>
            <ul>{tickets.filter((ticket) => ticket.column === column).map(card)}</ul>
          </section>
        ))}
      </main>
      {failure && <p role="alert">{failure}</p>}
      <label class="muted">
        <input type="checkbox" checked={hidesDone} onChange={() => void view.saveState({ hidesDone: !hidesDone })} />
        Hide what is done
      </label>
    </>
  );
}

render(<Board />, document.getElementById("root")!);
