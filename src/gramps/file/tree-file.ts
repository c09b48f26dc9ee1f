// Tells the form of a file from its first bytes, and reads it.
import { open, readFile } from "node:fs/promises";
import { basename, dirname, extname } from "node:path";
import { promisify } from "node:util";
import { constants, gunzip, gunzipSync } from "node:zlib";
import { bomEncodingOf } from "../../core/text.ts";
import { ToolError } from "../../index.ts";
import { asData, asText } from "../data.ts";
import type { Settings } from "../settings.ts";
import { damaged, HOW_TO_EXPORT, tooLarge, type Contents } from "./contents.ts";
import { checkDatabase, readDatabase } from "./database.ts";
import { nameOfTree } from "./desktop-trees.ts";
import { readMedia } from "./media-files.ts";
import type { LoadedTree } from "./memory-tree.ts";
import { readMember, XML_MEMBER } from "./package.ts";
import { readXml } from "./xml.ts";

type Form = "database" | "xml" | "package";

const formNames: Readonly<Record<Form, string>> = {
  database: "a desktop tree",
  xml: "Gramps XML",
  package: "a Gramps package",
};

/** A database takes four times the bytes of XML for the same records, and a package also holds the media. */
const DEFAULT_MAX_BYTES: Readonly<Record<Form, number>> = { xml: 2 ** 28, database: 2 ** 30, package: 2 ** 32 };

const HEAD_BYTES = 4096;

function limitOf(form: Form, { fileMaxBytes }: Settings): number {
  return fileMaxBytes ?? DEFAULT_MAX_BYTES[form];
}

/** Says what a file is, and throws if it cannot be served. It reads only the start of the file. */
export async function identify(path: string, settings: Settings): Promise<Form> {
  const { head, size } = await readHead(path);
  const form = formOf(head, path);
  if (size > limitOf(form, settings)) throw tooLarge(path, limitOf(form, settings));
  if (form === "database") await checkDatabase(path);
  return form;
}

export async function loadTreeFile(path: string, settings: Settings): Promise<LoadedTree> {
  const form = await identify(path, settings);
  const contents = await readContents(path, form, settings);
  const archive = form === "package" ? { path, maxBytes: limitOf(form, settings) } : undefined;
  const source = { settings: settings.media, mediaPath: contents.mediaPath, archive };
  return {
    contents,
    name: (form === "database" && nameOfTree(dirname(path))) || basename(path, extname(path)),
    origin: `File: ${formNames[form]}, which can only be read`,
    readMedia: (media, maxBytes) => readMedia(source, media, maxBytes),
  };
}

async function readContents(path: string, form: Form, settings: Settings): Promise<Contents> {
  if (form === "database") return readDatabase(path);
  const limit = limitOf("xml", settings);
  const checkSize = (size: number): void => {
    if (size > limit) throw tooLarge(path, limit, " once it is unpacked");
  };
  const packageBytes = limitOf("package", settings);
  const bytes = await (form === "xml" ? readFile(path) : readMember(path, XML_MEMBER, { packageBytes, checkSize }));
  if (!bytes) throw new ToolError(`${path} is an archive with no ${XML_MEMBER} in it. ${HOW_TO_EXPORT}`);
  return readXml(isGzip(bytes) ? await unpack(bytes, limit, path) : bytes, path);
}

/** The XML is unpacked whole before it is parsed, so that one which is too large is refused in a moment. */
async function unpack(bytes: Buffer, limit: number, path: string): Promise<Buffer> {
  try {
    return await promisify(gunzip)(bytes, { maxOutputLength: Math.min(limit, 2 ** 32), chunkSize: 2 ** 20 });
  } catch (error) {
    const { code, message } = asData(error);
    throw code === "ERR_BUFFER_TOO_LARGE"
      ? tooLarge(path, limit, " once it is unpacked")
      : damaged(path, asText(message));
  }
}

async function readHead(path: string): Promise<{ head: Buffer; size: number }> {
  const file = await open(path).catch((error: unknown) => {
    throw new ToolError(`Cannot read ${path}: ${asText(asData(error)["message"])}`);
  });
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(HEAD_BYTES));
    return { head: buffer.subarray(0, bytesRead), size: (await file.stat()).size };
  } finally {
    await file.close();
  }
}

function isGzip(bytes: Buffer): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

/** A file's ending says little: a .gramps file may be packed or plain, and people rename their backups. */
function formOf(head: Buffer, path: string): Form {
  if (head.length === 0) throw new ToolError(`${path} is empty. ${HOW_TO_EXPORT}`);
  if (head.toString("latin1", 0, 16) === "SQLite format 3\0") return "database";
  let start = head;
  try {
    if (isGzip(head)) start = gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH });
  } catch (error) {
    throw damaged(path, asText(asData(error)["message"]));
  }
  if (isGzip(head) && start.toString("latin1", 257, 262) === "ustar") return "package";

  const text = new TextDecoder(bomEncodingOf(start)).decode(start.subarray(0, HEAD_BYTES));
  if (/^\s*</.test(text)) return "xml";
  if (/^\s*0\s+HEAD/i.test(text) || /\.(?:ged|gdz)$/i.test(path)) {
    const fix = "In Gramps, make a new tree and choose Family Trees > Import, unless the tree is there already.";
    throw new ToolError(
      `${path} is a GEDCOM file, which does not say what is private. ${fix} Then export it. ${HOW_TO_EXPORT}`,
    );
  }
  throw new ToolError(`${path} is not a Gramps tree, a .gramps file or a .gpkg package. ${HOW_TO_EXPORT}`);
}
