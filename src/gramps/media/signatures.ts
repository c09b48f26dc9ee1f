const signatures: readonly [type: string, start: RegExp][] = [
  ["image/jpeg", /^\xff\xd8\xff/],
  ["image/png", /^\x89PNG/],
  ["image/gif", /^GIF8[79]a/],
  ["image/webp", /^RIFF.{4}WEBP/s],
  ["image/avif", /^.{4}ftypavi[fs]/s],
  ["image/tiff", /^(?:II\*[^ -~]|MM[^ -~]\*)/],
  ["application/pdf", /^%PDF-/],
  ["audio/x-wav", /^RIFF.{4}WAVE/s],
  ["audio/mpeg", /^ID3[^ -~]/],
];

/** The MIME type that a file's first bytes show, if it is a common one. */
export function sniff(bytes: Buffer): string | undefined {
  return signatures.find(([, start]) => start.test(bytes.toString("latin1", 0, 16)))?.[0];
}
