import { fromUint8Array, toUint8Array } from "js-base64";
import { personOf, type Principal } from "../../access/principal.ts";
import type { ContentBlock, ResourceContents, UnsavedFile } from "../../core/content.ts";
import { digest, randomId } from "../../core/crypto.ts";
import { FILE_LINK_KEY, type Upload } from "../../core/file.ts";
import { getOwn, preview } from "../../core/json.ts";
import { linkTo } from "../../core/public-url.ts";
import type { Authenticate } from "../../mcp/http/authentication.ts";
import type { HttpRequest } from "../../mcp/http/message.ts";
import type { FileService, UploadBackend, UploadRequest } from "../../runtime/call/files.ts";
import type { Run } from "../../runtime/call/run.ts";
import type { ReadableFile } from "../../runtime/deps.ts";
import { RequestError } from "../../runtime/errors.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { DOWNLOAD_PATH, endpointOf, noEndpoint } from "./addresses.ts";
import { readInParts, readWhole } from "./bytes.ts";
import { serveDownload } from "./download.ts";
import { encodeName } from "./headers.ts";
import { inSizeUnits, isMimeType, toFileName, typeOfName, UNKNOWN_TYPE, withExtension } from "./names.ts";
import { maskSecrets, refuseSecrets } from "./secrets.ts";
import { StoredFiles, type Base64, type NewFile, type SavedFile } from "./stored-files.ts";
import { serveUpload } from "./upload-page.ts";
import { awaitUpload, toUpload, toWanted, type WantedFile } from "./upload.ts";

/** What a server on Node adds, above all for the callers on its own machine. */
export interface Machine {
  readonly base64: Base64;
  write(file: NewFile, parts: AsyncIterable<Uint8Array>): Promise<SavedFile & { path: string; uri: string }>;
  /** Opens a saved file by its id and URI. Returns undefined if it is gone, or is not one of `owner`. */
  open(id: string, uri: string, owner: string): Promise<ReadableFile | undefined>;
  /** Asks the person for the path of a file. */
  askForPath(wanted: WantedFile, input: UploadBackend["input"]): Promise<string>;
  /** Opens the file that the person has chosen. */
  openChosen(path: string, wanted: WantedFile): Promise<ReadableFile>;
  close(): Promise<void>;
}

/** Where the files of an in-process agent are, if its app has no address. Only the toolset can read them. */
const WITHOUT_ADDRESS = "toolwright://agent";

/** Saves and opens files: on this machine for a local caller, and otherwise in the store. */
export class Files implements FileService {
  readonly #runtime: Runtime;
  readonly #machine: Machine | undefined;
  readonly #stored: StoredFiles;

  constructor(runtime: Runtime, machine: Machine | undefined) {
    this.#runtime = runtime;
    this.#machine = machine;
    const base64 = machine?.base64 ?? { encode: fromUint8Array, decode: toUint8Array };
    this.#stored = new StoredFiles(runtime.store.query, runtime.limits, base64);
  }

  save(run: Run, given: UnsavedFile): Promise<ContentBlock[]> {
    return readInParts(maskSecrets(run, given.data), run, (parts) => this.#save(run, given, parts));
  }

  async upload(run: Run, request: UploadRequest, backend: UploadBackend): Promise<Upload> {
    const wanted = toWanted(run, request);
    const { principal, taskId: task } = run.request;
    if (principal.remote) return toUpload(run, await awaitUpload(this.#runtime, this.#stored, run, wanted));

    const path = await this.#machine!.askForPath(wanted, backend.input);
    if (!backend.step) return toUpload(run, await this.#machine!.openChosen(path, wanted));
    // A task gets a copy, so that each replay reads the same bytes, on whichever machine it runs.
    const copy = await backend.step(`upload ${wanted.key}`, async ({ signal }) => {
      const chosen = await this.#machine!.openChosen(path, wanted);
      const file = { id: randomId(), name: chosen.name, mimeType: chosen.mimeType, owner: personOf(principal), task };
      return readInParts(chosen, { signal }, (parts) => this.#stored.write(file, parts, wanted.maxBytes));
    });
    run.afterEnd(() => this.#stored.markUsed(copy.id));
    return toUpload(run, this.#stored.open(copy));
  }

  async open(uri: string, reader: Principal): Promise<ReadableFile | undefined> {
    const id = DOWNLOAD_PATH.exec(uri)![1]!;
    if (uri.startsWith("file:")) return reader.remote ? undefined : this.#machine?.open(id, uri, personOf(reader));
    const file = this.#runtime.store.mayHaveData ? await this.#stored.get(digest(id)) : undefined;
    return file?.owner === personOf(reader) ? this.#stored.open(file) : undefined;
  }

  async read(uri: string, reader: Principal): Promise<ResourceContents[] | undefined> {
    const file = await this.open(uri, reader);
    if (!file) return undefined;
    // Base64 takes four bytes for three.
    const limit = (this.#runtime.limits.contentBytes / 4) * 3;
    if (file.size <= limit) return [{ uri, mimeType: file.mimeType, blob: fromUint8Array(await readWhole(file)) }];
    const sizes = `has ${inSizeUnits(file.size)}, and a resource may have ${inSizeUnits(limit)}`;
    throw new RequestError("invalid", `The file ${file.name} ${sizes}. Open its address instead.`);
  }

  serveDownload(request: HttpRequest, authenticate: Authenticate): Promise<Response> {
    return serveDownload(this.#runtime, this.#stored, request, authenticate);
  }

  serveUpload(request: HttpRequest, authenticate: Authenticate): Promise<Response> {
    return serveUpload(this.#runtime, this.#stored, request, authenticate);
  }

  async close(): Promise<void> {
    await this.#machine?.close();
  }

  async #save(run: Run, given: UnsavedFile, unchecked: AsyncIterable<Uint8Array>): Promise<ContentBlock[]> {
    const { principal, taskId: task } = run.request;
    const { fileBytes, fileTtl } = this.#runtime.limits;
    const asked = run.redacted(given.name);
    const name = toFileName(given.addsExtension ? withExtension(asked, given.mimeType ?? "") : asked);
    const file = { name, mimeType: typeOf(given, name), owner: personOf(principal), task };
    const parts = refuseSecrets(run, name, unchecked);
    if (!principal.remote) {
      const saved = await this.#machine!.write({ ...file, id: randomId(6) }, parts);
      return toBlocks(saved, saved.uri, `is saved at ${saved.path}`);
    }

    const endpoint = endpointOf(this.#runtime, principal);
    if (endpoint === undefined && principal.via !== "agent") throw noEndpoint();
    // Only a digest is stored, since the id is all that an anonymous caller's link needs.
    const id = randomId();
    const saved = await this.#stored.write({ ...file, id: digest(id) }, parts, fileBytes);
    const uri = linkTo(endpoint ?? WITHOUT_ADDRESS, `files/${id}/${encodeName(name)}`);
    if (endpoint === undefined) return toBlocks(saved, uri, "is attached for the user.");
    // It is null if files never expire.
    const time = new Date(Date.now() + fileTtl).toJSON() as string | null;
    const until =
      task === undefined ? time && `until ${time.slice(0, 16).replace("T", " ")} UTC` : "while the task is kept";
    const lasts = until ? `, which works ${until}` : "";
    return toBlocks(saved, uri, `is ready. Give the user this link${lasts}:\n${uri}`);
  }
}

function typeOf({ mimeType, data }: UnsavedFile, name: string): string {
  if (mimeType !== undefined && !isMimeType(mimeType))
    throw new TypeError(`file(): "mimeType" must be a MIME type, such as text/csv, not ${preview(mimeType)}.`);
  const own = data instanceof Blob ? data.type : getOwn(data, "mimeType");
  return mimeType ?? typeOfName(name) ?? (typeof own === "string" && isMimeType(own) ? own : UNKNOWN_TYPE);
}

/** The address is in a text too, because many clients show their model no links. */
function toBlocks({ name, mimeType, size }: SavedFile, uri: string, where: string): ContentBlock[] {
  return [
    { type: "text", text: `The file ${name} (${inSizeUnits(size)}) ${where}` },
    { type: "resource_link", uri, name, mimeType, size, _meta: { [FILE_LINK_KEY]: true } },
  ];
}
