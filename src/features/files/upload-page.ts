import { randomId } from "../../core/crypto.ts";
import { ToolError } from "../../core/errors.ts";
import type { Authenticate } from "../../mcp/http/authentication.ts";
import type { HttpRequest } from "../../mcp/http/message.ts";
import { forgedPost, isSameOrigin } from "../../pages/forms.ts";
import { html, notice, page, siteOf } from "../../pages/page.ts";
import { finishInBrowser } from "../../runtime/call/links.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { idIn, UPLOAD_PATH } from "./addresses.ts";
import { readInParts } from "./bytes.ts";
import { BadForm, MAX_FRAMING_BYTES, readFilePart } from "./multipart.ts";
import { inSizeUnits, isMimeType, toFileName, typeOfName, UNKNOWN_TYPE } from "./names.ts";
import { FileTooLarge, NoRoom } from "./room.ts";
import type { SavedFile, StoredFiles } from "./stored-files.ts";
import { beginTransfer, type Transfer } from "./transfers.ts";
import { dropIfAbandoned, uploadLinks, whyNotAccepted, type UploadLink } from "./upload.ts";
import { admitOwner, linkExpired, type Owner } from "./visitor.ts";

/** Shows an upload page, or takes the file that it posts. A link takes one file. */
export async function serveUpload(
  runtime: Runtime,
  stored: StoredFiles,
  request: HttpRequest,
  authenticate: Authenticate,
): Promise<Response> {
  const links = uploadLinks(runtime);
  const record = runtime.store.mayHaveData ? await links.get(idIn(request.url, UPLOAD_PATH)) : undefined;
  if (!record || (await dropIfAbandoned(runtime, record))) return linkExpired(runtime);
  const link = JSON.parse(record.value) as UploadLink;
  if (request.method === "POST" && !isSameOrigin(request.withoutBody(), link.endpoint)) return forgedPost();
  const owner = await admitOwner(runtime, request, authenticate, record.owner);
  if (owner instanceof Response) return owner;
  if (request.method !== "POST") return formPage(runtime, link, owner);

  const transfer = beginTransfer(runtime, request, record.owner);
  if (transfer instanceof Response) return transfer;
  let file: SavedFile;
  try {
    file = await receive(stored, request, transfer, link, record.owner);
  } catch (error) {
    if (transfer.signal.aborted) return formPage(runtime, link, owner, ["The upload has stalled.", 408]);
    if (!(error instanceof BadForm || error instanceof ToolError)) throw error;
    const status = error instanceof FileTooLarge ? 413 : error instanceof NoRoom ? 507 : 400;
    return formPage(runtime, link, owner, [error.message, status]);
  } finally {
    transfer.end();
  }

  // The link goes last, so that a crash in between leaves a way to try again.
  const isFirst = (await links.get(record.key)) !== undefined && (await stored.fillSlot(file.id, link.slot));
  // An upload that no call comes for must not surprise a call that is made much later.
  await (isFirst ? stored.keepFor(file.id, runtime.limits.approvalTtl) : stored.delete(file.id));
  await finishInBrowser(runtime, link.slot);
  await links.delete(record.key);
  const site = siteOf(runtime.catalog.app.config);
  if (!isFirst) {
    const text = `Another file was sent first, or the link has expired, so ${file.name} was not kept.`;
    return notice({ title: "This link is used up", text, site, status: 409 });
  }
  const text = `${file.name} (${inSizeUnits(file.size)}) has arrived. You can close this page, and go back to your assistant.`;
  return notice({ title: "File received", text, site });
}

async function receive(
  stored: StoredFiles,
  request: HttpRequest,
  transfer: Transfer,
  link: UploadLink,
  owner: string,
): Promise<SavedFile> {
  const maxBytes = link.maxBytes ?? Infinity;
  const body = request.chunks();
  try {
    const part = await readFilePart(request.header("content-type") ?? "", body);
    if (part.name === "") throw new BadForm("No file was chosen.");
    // Some browsers send the whole path.
    const name = toFileName(part.name.split(/[/\\]/).at(-1)!);
    // The name comes first, because Windows reports a CSV file as Excel's.
    const mimeType = typeOfName(name) ?? (isMimeType(part.mimeType) ? part.mimeType : UNKNOWN_TYPE);
    const problem = whyNotAccepted(link.accept, name, mimeType);
    if (problem !== undefined) throw new BadForm(problem);
    if (Number(request.header("content-length")) > maxBytes + MAX_FRAMING_BYTES) throw new FileTooLarge(name, maxBytes);
    const file = { id: randomId(), owner, name, mimeType, task: link.task };
    return await readInParts(part.content, transfer, (parts) => stored.write(file, parts, maxBytes));
  } finally {
    body.return(undefined).catch(() => {});
  }
}

function formPage(
  { catalog }: Runtime,
  { tool, message, accept, maxBytes }: UploadLink,
  { label }: Owner,
  [problem, status]: readonly [string | undefined, number] = [undefined, 200],
): Response {
  const facts = [
    ["For the tool", tool],
    ["Kind", accept.join(", ")],
    ["Size", maxBytes === null ? "" : `Up to ${inSizeUnits(maxBytes)}`],
    ["Signed in as", label],
  ].filter(([, value]) => value);
  const body = html`<p>${message}</p>
    <dl class="facts">
      ${facts.map(
        ([term, value]) =>
          html`<dt>${term}</dt>
            <dd>${value}</dd>`,
      )}
    </dl>
    ${problem !== undefined && html`<p class="warning" role="alert">${problem}</p>`}
    <form method="post" enctype="multipart/form-data">
      <input type="file" name="file" accept="${accept.join(",")}" aria-label="The file to upload" required />
      <div class="actions"><button class="primary">Upload</button></div>
    </form>`;
  return page({ title: "Upload a file", body, site: siteOf(catalog.app.config), status });
}
