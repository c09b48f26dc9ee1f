import type { VNode } from "preact";
import type { ContentBlock, ResourceContents } from "../../../core/content.ts";
import { stringifyExact } from "../../../core/numerals.ts";
import type { Output } from "../../protocol.ts";
import { count } from "../format.ts";
import { linkTo } from "../state.ts";
import { Json } from "./json.tsx";

/** A result. Whatever a tool returns is shown as text or as media, and never becomes a part of the page. */
export function Result({ isError, content = [], structuredContent, messages = [], contents = [] }: Output): VNode {
  const json = structuredContent === undefined ? undefined : stringifyExact(structuredContent);
  const blocks = content.filter((block) => block.type !== "text" || block.text !== json);
  const isEmpty = json === undefined && blocks.length + messages.length + contents.length === 0;
  return (
    <div class={`result ${isError ? "failed" : ""}`}>
      {blocks.map((block) => (
        <Block block={block} />
      ))}
      {json !== undefined && <Json value={structuredContent} />}
      {messages.map(({ role, content: block }) => (
        <figure>
          <figcaption>{role}</figcaption>
          <Block block={block} />
        </figure>
      ))}
      {contents.map((resource) => (
        <Resource resource={resource} />
      ))}
      {isEmpty && <p class="muted">The result is empty.</p>}
    </div>
  );
}

function Block({ block }: { block: ContentBlock }): VNode {
  switch (block.type) {
    case "text":
      return <pre class="code text">{block.text}</pre>;
    case "resource":
      return <Resource resource={block.resource} />;
    case "resource_link":
      return (
        <p>
          <a href={linkTo("resources", block.uri)}>{block.title ?? block.name}</a>{" "}
          <span class="muted">{block.description}</span>
        </p>
      );
    default:
      return <Media data={block.data} mimeType={block.mimeType} />;
  }
}

function Resource({ resource }: { resource: ResourceContents }): VNode {
  const { uri, mimeType } = resource;
  return (
    <figure>
      <figcaption>{[uri, mimeType ?? []].flat().join(" · ")}</figcaption>
      {"text" in resource ? (
        <pre class="code text">{resource.text}</pre>
      ) : (
        <Media data={resource.blob} mimeType={mimeType} />
      )}
    </figure>
  );
}

function Media({ data, mimeType = "" }: { data: string; mimeType: string | undefined }): VNode {
  if (mimeType.startsWith("image/"))
    return <img src={`data:${mimeType};base64,${data}`} alt={`A picture (${mimeType})`} />;
  if (mimeType.startsWith("audio/")) return <audio src={`data:${mimeType};base64,${data}`} controls />;
  return (
    <a href={`data:application/octet-stream;base64,${data}`} download>
      Save {count(Math.floor((data.replace(/=+$/, "").length * 3) / 4), "byte")}
    </a>
  );
}
