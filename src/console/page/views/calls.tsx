import type { VNode } from "preact";
import { clock, duration } from "../format.ts";
import { Empty, toneOf } from "../parts/basics.tsx";
import { Browser } from "../parts/browser.tsx";
import { act } from "../server.ts";
import { calls, linkTo } from "../state.ts";
import { CallPage } from "./call.tsx";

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
          <CallPage id={Number(id)} />
        )
      }
    </Browser>
  );
}
