import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { ContentBlock, ResourceContents } from "../../../core/content.ts";
import { isFileLink } from "../../../core/file.ts";
import { stringifyExact } from "../../../core/numerals.ts";
import type { Output } from "../../protocol.ts";
import { fileAddress } from "../connection.ts";
import { count } from "../format.ts";
import { linkTo } from "../state.ts";
import { Part } from "./elements.tsx";
import { Json } from "./json.tsx";

interface Props {
  /** The name of the tool, prompt or resource. */
  name: string;
  output: Output;
  /** The call or the task whose result it is. */
  of: { call: string } | { task: string };
  /** Fetches the whole output, if the client got a part of it. */
  loadWhole?: (() => Promise<Output | undefined>) | undefined;
}

/** Shows a result. Whatever a tool returns is shown as text or as media, and never becomes a part of the page. */
export function Result({ name, output, of, loadWhole }: Props): VNode {
  const [whole, setWhole] = useState<Output>();
  const { isError, content = [], structuredContent, messages = [], contents = [] } = whole ?? output;
  const json = useMemo(() => structuredContent !== undefined && stringifyExact(structuredContent), [structuredContent]);
  const blocks = content.filter((block) => block.type !== "text" || block.text !== json);
  const isEmpty = !json && blocks.length + messages.length + contents.length === 0;
  // Beside a file, Save would be taken for the way to get that file.
  const canSave = (json || messages.length > 0 || textsOf(output).length > 0) && !content.some(isFileLink);
  const saveWhole = async (): Promise<void> => {
    const all = whole ?? (loadWhole ? await loadWhole() : output);
    if (all) save(name, all);
  };
  const saveButton = canSave && (
    <button class="quiet" onClick={() => void saveWhole()}>
      Save
    </button>
  );
  const show = (block: ContentBlock): VNode => {
    if (loadWhole && block.type === "resource_link" && block.uri.startsWith("toolwright://overflow/"))
      return <button onClick={() => void loadWhole().then(setWhole)}>Show the rest</button>;
    if (!isFileLink(block)) return <Block block={block} />;
    return (
      <p>
        <a href={fileAddress({ ...of, uri: block.uri })} download>
          Download {block.name}
        </a>{" "}
        <span class="muted">{block.mimeType}</span>
      </p>
    );
  };
  return (
    <Part title="Result" aside={saveButton}>
      <div class={`result ${isError ? "failed" : ""}`}>
        {blocks.map(show)}
        {json && <Json value={structuredContent} />}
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
    </Part>
  );
}

function textsOf({ content = [], contents = [] }: Output): string[] {
  return [...content, ...contents].filter((part) => "text" in part).map(({ text }) => text);
}

/** Downloads a result's data as JSON, or else its text. */
function save(name: string, output: Output): void {
  const data = output.structuredContent ?? output.messages;
  const text = data === undefined ? textsOf(output).join("\n") : stringifyExact(data, 2);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text]));
  link.download = `${name.replace(/[^\w.-]+/g, "-")}.${data === undefined ? "txt" : "json"}`;
  link.click();
  URL.revokeObjectURL(link.href);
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
