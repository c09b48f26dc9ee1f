import type { VNode } from "preact";

/** A question's words. A context that is an object follows them as JSON, which holds no empty line. */
export function Message({ text }: { text: string }): VNode {
  const parts = text.split(/\n\n([{[]\n(?:.+\n)+[}\]])(?=\n\n|$)/);
  return (
    <>
      {parts.map((part, index) =>
        index % 2 === 1 ? <Quoted caption="Context" text={part} /> : part && <p class="message">{part.trim()}</p>,
      )}
    </>
  );
}

export function Quoted({ caption, text }: { caption: string; text: string }): VNode {
  return (
    <figure>
      <figcaption>{caption}</figcaption>
      <pre class="code text">{text}</pre>
    </figure>
  );
}
