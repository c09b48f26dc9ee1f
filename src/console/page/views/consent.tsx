import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { ApprovalRequest, Grant } from "../../../features/tasks/operator.ts";
import type { StoreView } from "../../protocol.ts";
import { act } from "../connection.ts";
import { expiry } from "../format.ts";
import { ActionButton, usePauseOn } from "../parts/action.tsx";
import { Message, Part, Quoted, Status } from "../parts/elements.tsx";
import { linkTo } from "../state.ts";

export function Consent({ requests, grants }: StoreView): VNode {
  return (
    <main class="detail alone">
      <Part title="Requests">
        <Cards
          items={new Map(requests.map((request) => [`${request.task} ${request.id}`, <Request {...request} />]))}
          gone="It no longer waits."
          none="None. A request waits here when a task needs a yes, or a call does whose client cannot ask."
        />
      </Part>
      <Part title="Grants">
        <Cards
          items={new Map(grants.map((grant) => [`${grant.tool} ${grant.holder}`, <GrantCard {...grant} />]))}
          gone="It no longer counts."
          none="None. A yes with “Do not ask again” is kept here."
        />
      </Part>
    </main>
  );
}

/** Shows cards that keep their places. One that has gone leaves a gap, so that no other moves under the pointer. */
function Cards({ items, gone, none }: { items: ReadonlyMap<string, VNode>; gone: string; none: string }): VNode {
  const seen = useRef(new Map<string, VNode>()).current;
  for (const [key, card] of items) seen.set(key, card);
  usePauseOn(`${seen.size} ${items.size}`);
  return (
    <>
      {[...seen].map(([key, card]) => (
        <div key={key} class={items.has(key) ? undefined : "gap"}>
          {card}
          {!items.has(key) && <p class="muted">{gone}</p>}
        </div>
      ))}
      {items.size === 0 && <p class="muted">{none}</p>}
    </>
  );
}

function Request({ id, task, tool, caller, questions, arguments: args, state, expiresAt }: ApprovalRequest): VNode {
  const isApproved = state === "approved";
  const decide = (confirm: boolean): Promise<unknown> =>
    task === undefined
      ? act("decide", { request: id, isApproved: confirm })
      : act("answerTask", { task, question: id, response: { action: "accept", content: { confirm } } });
  return (
    <article class="card" aria-label={tool}>
      <header class="heading">
        <h3>{tool}</h3>
        <div class="actions decision">
          {!isApproved && (
            <ActionButton class="primary" action={() => decide(true)}>
              Approve
            </ActionButton>
          )}
          <ActionButton action={() => decide(false)}>{isApproved ? "Withdraw" : "Deny"}</ActionButton>
        </div>
        <p class="facts">
          <Status state={state} />
          <span>for {caller}</span>
          <span>{expiry(expiresAt)}</span>
          {task && <a href={linkTo("tasks", task)}>Its task</a>}
        </p>
      </header>
      {questions.map((question) => (
        <Message text={question} />
      ))}
      <Quoted caption="Arguments" text={args} />
      {task === undefined && (
        <p class="hint">
          {isApproved ? "The same call will now go through, once." : "A yes lets the same call through, once."}
        </p>
      )}
    </article>
  );
}

function GrantCard({ tool, holder, caller, expiresAt }: Grant): VNode {
  return (
    <article class="card heading" aria-label={tool}>
      <h3>{tool}</h3>
      <ActionButton action={() => act("revoke", { tool, holder })}>Revoke</ActionButton>
      <p class="facts">
        <span>for {caller}</span>
        <span>{expiry(expiresAt)}</span>
      </p>
    </article>
  );
}
