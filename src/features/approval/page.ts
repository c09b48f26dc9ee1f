// The page on which a user approves or denies one of their own calls. The link to it grants nothing by itself.
import type { AuthHost, Visitor } from "../../access/sign-in.ts";
import type { PendingApproval } from "../../core/consent-api.ts";
import { forgedPost, readForm, tokenField } from "../../pages/forms.ts";
import { html, notice, page, signedInAs, siteOf, type Html } from "../../pages/page.ts";

/** Answers a request for the page of the approval `id`. `address` is that of the browser. */
export async function serveApproval(
  request: Request,
  { id, visitor, address }: { readonly id: string; readonly visitor: Visitor; readonly address: string | undefined },
  host: AuthHost,
): Promise<Response> {
  const site = siteOf(host.config);
  const own = { user: visitor.user.id };
  const approvals = host.approvals();

  if (request.method !== "POST") {
    const pending = await approvals.show(id, own);
    return pending ? page({ site, title: "Your approval is needed", body: question(pending, visitor) }) : notWaiting();
  }

  const form = await readForm(request, host.config.url!, visitor.formToken);
  const verdict = form?.get("verdict");
  if (verdict !== "approve" && verdict !== "deny") return forgedPost();
  if (!(await approvals.decide(id, verdict === "approve", own, address))) return notWaiting();
  return verdict === "approve"
    ? notice({ site, title: "Approved", text: "It can run once. Go back to your assistant, and tell it to go on." })
    : notice({
        site,
        title: "Denied",
        text: "It will not run, and your assistant is told so. You can close this page.",
      });

  /** Another user's request looks like one that does not exist. */
  function notWaiting(): Response {
    const body = html`<p>This request has been answered, has expired, or was made by someone else.</p>
      ${signedInAs(visitor.label)}`;
    return page({ site, title: "There is nothing to approve", body, status: 404 });
  }
}

function question({ tool, questions, arguments: args }: PendingApproval, visitor: Visitor): Html {
  return html`${questions.map((text) => html`<p class="question">${text}</p>`)}
    <p>Your assistant wants to use the tool <code>${tool}</code>${args === "{}" ? "." : " with these details:"}</p>
    ${args !== "{}" && html`<dl class="facts">${fieldsOf(args).map(field)}</dl>`}
    <form method="post">
      ${tokenField(visitor.formToken)}
      <div class="actions">
        <button name="verdict" value="deny">Deny</button>
        <button name="verdict" value="approve" class="primary">Approve</button>
      </div>
    </form>
    ${signedInAs(visitor.label)}`;
}

/** Splits the arguments' text into names and values. It is not parsed, so that numbers and escapes stay as they are. */
function fieldsOf(args: string): { name: string; value: string }[] {
  const members = args.slice("{\n".length, -"\n}".length).split(/,\n(?= {2}")/);
  return members.map((member) => {
    const [, name = "", value = member] = /^ {2}"((?:[^"\\]|\\.)*)": (.*)$/s.exec(member) ?? [];
    return { name, value: value.replaceAll("\n  ", "\n") };
  });
}

function field({ name, value }: { name: string; value: string }): Html {
  // A text keeps its quotes if they show something, such as a space at its end.
  const shown = /^"\S(.*\S)?"$/.test(value) ? value.slice(1, -1) : value;
  return html`<dt>${name}</dt>
    <dd>${value.includes("\n") ? html`<pre>${value}</pre>` : shown}</dd>`;
}
