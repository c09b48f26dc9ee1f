import type { VNode } from "preact";
import type { ApprovalRequest } from "../../../features/tasks/operator.ts";
import type { StoreView } from "../../protocol.ts";
import { expiry } from "../format.ts";
import { Message, Part, Quoted, Status } from "../parts/elements.tsx";
import { act, linkTo } from "../state.ts";

export function Consent({ requests, grants }: StoreView): VNode {
  return (
    <main class="detail alone">
      <Part title="Requests">
        {requests.length === 0 && (
          <p class="muted">
            None. A request waits here when a task needs a yes, or a call does whose client cannot ask.
          </p>
        )}
        {requests.map((request) => (
          <Request key={`${request.task} ${request.id}`} {...request} />
        ))}
      </Part>
      <Part title="Grants">
        {grants.length === 0 && <p class="muted">None. A yes with “Do not ask again” is kept here.</p>}
        {grants.map(({ tool, holder, caller, expiresAt }) => (
          <article key={`${tool} ${holder}`} class="card heading" aria-label={tool}>
            <h3>{tool}</h3>
            <button onClick={() => void act("revoke", { tool, holder })}>Revoke</button>
            <p class="facts">
              <span>for {caller}</span>
              <span>{expiry(expiresAt)}</span>
            </p>
          </article>
        ))}
      </Part>
    </main>
  );
}

function Request({ id, task, tool, caller, questions, arguments: args, state, expiresAt }: ApprovalRequest): VNode {
  const isApproved = state === "approved";
  const decide = (confirm: boolean): void =>
    void (task === undefined
      ? act("decide", { request: id, isApproved: confirm })
      : act("answerTask", { task, question: id, response: { action: "accept", content: { confirm } } }));
  return (
    <article class="card" aria-label={tool}>
      <header class="heading">
        <h3>{tool}</h3>
        <div class="actions">
          {!isApproved && (
            <button class="primary" onClick={() => decide(true)}>
              Approve
            </button>
          )}
          <button onClick={() => decide(false)}>{isApproved ? "Withdraw" : "Deny"}</button>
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
      {isApproved && <p class="hint">The same call will now go through, once.</p>}
    </article>
  );
}
