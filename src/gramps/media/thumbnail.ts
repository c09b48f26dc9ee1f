// Scales pictures down, for a tree that has no server to do it.
import { decode as decodeJpeg, encode as encodeJpeg } from "jpeg-js";
import { PNG } from "pngjs";
import { ToolError } from "../../index.ts";
import type { Thumbnail } from "../backend.ts";
import { idOf, type Data } from "../data.ts";
import type { MediaSettings } from "../settings.ts";
import { mimeTypeOf, noThumbnail, sniff, tooLarge } from "./files.ts";

/** A scan is often larger than a file that may be shown whole. This many times that limit is allowed, in bytes and in pixels. */
const SOURCE_LIMIT_FACTOR = 10;

const JPEG_QUALITY = 85;

/** The pixels are red, green, blue and opacity, row by row. */
export interface Picture {
  readonly data: Uint8Array | Uint8ClampedArray;
  readonly width: number;
  readonly height: number;
}

export async function makeThumbnail(
  media: Data,
  read: (maxBytes: number) => Promise<Buffer>,
  { size, region }: Thumbnail,
  settings: MediaSettings,
): Promise<Buffer> {
  if (!mimeTypeOf(media).startsWith("image/")) throw noThumbnail(media);
  const limit = settings.maxBytes * SOURCE_LIMIT_FACTOR;
  const bytes = await read(limit);
  const type = sniff(bytes);
  if (type !== "image/png" && type !== "image/jpeg") throw noThumbnail({ ...media, mime: type ?? media["mime"] });
  let picture: Picture;
  try {
    picture = type === "image/png" ? readPng(bytes, limit) : readJpeg(bytes, limit);
  } catch (cause) {
    const reason = `It is damaged, or has more than ${limit} pixels, which is ten times GRAMPS_MEDIA_MAX_BYTES.`;
    throw new ToolError(`The picture of ${idOf(media)} could not be read. ${reason}`, { cause });
  }
  const thumbnail = toJpeg(scaled(onWhite(picture), size, region));
  if (thumbnail.length > settings.maxBytes) throw tooLarge(settings, "A small thumbnail may do.");
  return thumbnail;
}

function readPng(bytes: Buffer, maxPixels: number): Picture {
  if (bytes.readUInt32BE(16) * bytes.readUInt32BE(20) > maxPixels) throw new RangeError("It has too many pixels.");
  return PNG.sync.read(bytes);
}

function readJpeg(bytes: Buffer, maxPixels: number): Picture {
  // The limit on pixels is the one that bounds the memory.
  const options = { useTArray: true, maxResolutionInMP: maxPixels / 1e6, maxMemoryUsageInMB: Infinity } as const;
  const picture: Picture & { exifBuffer?: Uint8Array } = decodeJpeg(bytes, options);
  return upright(picture, picture.exifBuffer ? orientationIn(picture.exifBuffer.subarray(1)) : 1);
}

const ORIENTATION_TAG = 0x01_12;

/** Returns Exif's number for how the camera was held. It is 1 for a picture that needs no turning. */
function orientationIn(exif: Uint8Array): number {
  const view = new DataView(exif.buffer, exif.byteOffset, exif.byteLength);
  if (exif.length < 8) return 1;
  const isLittleEndian = exif[0] === 0x49;
  const directory = view.getUint32(4, isLittleEndian);
  const count = directory + 2 <= exif.length ? view.getUint16(directory, isLittleEndian) : 0;
  const end = Math.min(directory + 2 + count * 12, exif.length);
  for (let entry = directory + 2; entry + 12 <= end; entry += 12) {
    if (view.getUint16(entry, isLittleEndian) === ORIENTATION_TAG) return view.getUint16(entry + 8, isLittleEndian);
  }
  return 1;
}

function upright(picture: Picture, orientation: number): Picture {
  if (orientation < 2 || orientation > 8) return picture;
  const isTransposed = orientation >= 5;
  const flipsColumns = [2, 3, 7, 8].includes(orientation);
  const flipsRows = [3, 4, 6, 7].includes(orientation);
  const width = isTransposed ? picture.height : picture.width;
  const data = new Uint8Array(picture.data.length);
  for (let row = 0, from = 0; row < picture.height; row++) {
    const y = flipsRows ? picture.height - 1 - row : row;
    for (let column = 0; column < picture.width; column++) {
      const x = flipsColumns ? picture.width - 1 - column : column;
      const to = 4 * (isTransposed ? x * width + y : y * width + x);
      for (let channel = 0; channel < 4; channel++) data[to + channel] = picture.data[from++]!;
    }
  }
  return { data, width, height: isTransposed ? picture.width : picture.height };
}

/** Returns a region of a picture, no larger than `size`. Each pixel is the mean of those that it stands for. */
function scaled(picture: Picture, size: number, region: readonly number[]): Picture {
  const [left = 0, top = 0, right = 100, bottom = 100] = region;
  const columns = spanOf(picture.width, left, right);
  const rows = spanOf(picture.height, top, bottom);
  const scale = Math.min(1, size / Math.max(columns.length, rows.length));
  const width = Math.max(1, Math.round(columns.length * scale));
  const height = Math.max(1, Math.round(rows.length * scale));
  const sums = new Float64Array(width * height * 4);
  for (let row = 0; row < rows.length; row++) {
    const rowStart = Math.floor((row * height) / rows.length) * width;
    for (let column = 0; column < columns.length; column++) {
      const from = 4 * ((rows.start + row) * picture.width + columns.start + column);
      const to = 4 * (rowStart + Math.floor((column * width) / columns.length));
      for (let channel = 0; channel < 3; channel++) sums[to + channel]! += picture.data[from + channel]!;
      // The fourth number counts the pixels.
      sums[to + 3]!++;
    }
  }
  const data = Uint8ClampedArray.from(sums, (sum, at) => (at % 4 === 3 ? 255 : sum / sums[at - (at % 4) + 3]!));
  return { data, width, height };
}

/** Returns the pixels that lie between two percentages of a side, which are at least one. */
function spanOf(pixels: number, from: number, to: number): { start: number; length: number } {
  const start = Math.min(pixels - 1, Math.floor((pixels * from) / 100));
  return { start, length: Math.max(1, Math.ceil((pixels * to) / 100) - start) };
}

/** JPEG has no transparency, and dark writing on a clear ground has to stay legible. This changes the picture in place. */
export function onWhite(picture: Picture): Picture {
  const { data } = picture;
  for (let alpha = 3; alpha < data.length; alpha += 4) {
    const opacity = data[alpha]! / 255;
    for (let at = alpha - 3; at < alpha && opacity < 1; at++) data[at] = data[at]! * opacity + 255 * (1 - opacity);
  }
  return picture;
}

export function toJpeg({ data, width, height }: Picture): Buffer {
  return encodeJpeg({ data, width, height }, JPEG_QUALITY).data;
}
