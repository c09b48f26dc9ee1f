// Reads a Gramps package (.gpkg), which is a gzip tar of the media and then the XML. Nothing is unpacked to disk.
import { createReadStream } from "node:fs";
import { posix } from "node:path";
import { pipeline } from "node:stream";
import { buffer } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import { extract } from "tar-stream";
import { ToolError } from "../../index.ts";
import { asData, asText } from "../data.ts";
import { damaged, tooLarge } from "./contents.ts";

export const XML_MEMBER = "data.gramps";

const TAR_BLOCK_BYTES = 512;

interface MemberLimits {
  /** The most that is unpacked to reach the member. */
  readonly packageBytes: number;
  /** Called with the member's size before it is read, so that it can throw. */
  checkSize(bytes: number): void;
}

/** Returns the bytes of one file in a package, or undefined if there is none of that name. */
export async function readMember(path: string, name: string, limits: MemberLimits): Promise<Buffer | undefined> {
  const members = extract();
  const unpacked = createGunzip({ chunkSize: 256 * 1024 });
  // An error of any stage ends the loop below, so the callback has nothing to do.
  pipeline(createReadStream(path), unpacked, members as unknown as NodeJS.WritableStream, () => {});
  let unpackedBytes = 0;
  unpacked.on("data", (chunk: Buffer) => {
    unpackedBytes += chunk.length;
    if (unpackedBytes > limits.packageBytes)
      members.destroy(tooLarge(path, limits.packageBytes, " once it is unpacked"));
  });
  try {
    for await (const member of members) {
      const { header, offset } = member;
      // The header gives the size, so a package that is too large need not be unpacked up to the limit.
      if (offset + TAR_BLOCK_BYTES + header.size > limits.packageBytes)
        throw tooLarge(path, limits.packageBytes, " once it is unpacked");
      if (header.type === "file" && memberName(header.name) === memberName(name)) {
        limits.checkSize(header.size);
        return await buffer(member as unknown as AsyncIterable<Uint8Array>);
      }
      member.resume();
    }
    return undefined;
  } catch (error) {
    throw error instanceof ToolError ? error : damaged(path, asText(asData(error)["message"]));
  } finally {
    members.destroy();
  }
}

/** Gramps stores a file under its path, without the drive or the first slash. */
function memberName(path: string): string {
  return posix
    .normalize(path.replaceAll("\\", "/"))
    .replace(/^(?:[a-z]:)?\/*/i, "")
    .normalize();
}
