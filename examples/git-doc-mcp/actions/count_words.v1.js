/** @type {import("toolwright").Action<{ text: string }>} */
export default async function countWords({ text }) {
  const count = text.match(/\S+/g)?.length ?? 0;
  return { content: [{ type: "text", text: `Words: ${count}` }] };
}
