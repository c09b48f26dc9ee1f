import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";

interface Pixels {
  data: Uint8ClampedArray;
  width: number;
  height: number;
}

/** The library's own types need those of a browser. */
interface Decoder {
  init(options: { wasmBinary: Uint8Array }): Promise<void>;
  default(bytes: Uint8Array): Promise<Pixels>;
}

let decoder: Promise<Decoder> | undefined;

async function loadDecoder(): Promise<Decoder> {
  const library = (await import("@jsquash/avif/decode.js")) as unknown as Decoder;
  // Left to itself it would fetch its WebAssembly, which Node cannot do from a file.
  const wasm = createRequire(import.meta.url).resolve("#avif-decoder");
  await library.init({ wasmBinary: await readFile(wasm) });
  return library;
}

export async function avifToJpeg(avif: Uint8Array): Promise<Buffer> {
  const [library, { encode }] = await Promise.all([(decoder ??= loadDecoder()), import("jpeg-js")]);
  const { data, width, height } = await library.default(avif);
  // JPEG has no transparency, and dark writing on a clear ground has to stay legible.
  for (let alpha = 3; alpha < data.length; alpha += 4) {
    const opacity = data[alpha]! / 255;
    for (let at = alpha - 3; at < alpha && opacity < 1; at++) data[at] = data[at]! * opacity + 255 * (1 - opacity);
  }
  return encode({ data, width, height }, 85).data;
}
