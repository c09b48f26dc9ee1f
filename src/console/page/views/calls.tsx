import type { VNode } from "preact";
import { clock, duration } from "../format.ts";
import { ListAndDetail } from "../parts/list-and-detail.tsx";
import { Empty } from "../parts/section.tsx";
import { toneOf } from "../parts/status.tsx";
import { act } from "../server.ts";
import { calls, goTo } from "../state.ts";
import { CallPage } from "./call.tsx";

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
  return (
    <ListAndDetail section="calls" rows={rows} action={clear}>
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
    </ListAndDetail>
  );
}
