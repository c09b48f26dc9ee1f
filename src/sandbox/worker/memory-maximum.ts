const PAGE_BYTES = 65_536;
const MEMORY_SECTION = 5;
const HAS_MAXIMUM = 1;

/**
 * Returns a WebAssembly module whose one memory cannot grow past `bytes`. The engine's own limit counts what is in use,
 * but not the gaps between, and it takes no memory from outside. So the maximum is written into its memory section.
 */
export function withMemoryMaximum(wasm: Uint8Array, bytes: number): Uint8Array {
  // After 8 bytes of header, each section is an id, a length and its contents.
  for (let start = 8; start < wasm.length;) {
    const [length, contents] = readNumber(wasm, start + 1);
    if (wasm[start] === MEMORY_SECTION) {
      // The count of memories and the flags come before the minimum.
      const [minimum] = readNumber(wasm, contents + 2);
      const memory = [1, HAS_MAXIMUM, ...writeNumber(minimum), ...writeNumber(Math.ceil(bytes / PAGE_BYTES))];
      const section = Uint8Array.of(MEMORY_SECTION, memory.length, ...memory);
      return Buffer.concat([wasm.subarray(0, start), section, wasm.subarray(contents + length)]);
    }
    start = contents + length;
  }
  throw new Error("The engine has no memory section.");
}

/** Numbers are LEB128: seven bits to a byte, the lowest first. */
function readNumber(bytes: Uint8Array, at: number): [value: number, next: number] {
  const byte = bytes[at]!;
  if (byte < 128) return [byte, at + 1];
  const [rest, next] = readNumber(bytes, at + 1);
  return [byte - 128 + rest * 128, next];
}

function writeNumber(value: number): number[] {
  return value < 128 ? [value] : [128 + (value % 128), ...writeNumber(Math.floor(value / 128))];
}
