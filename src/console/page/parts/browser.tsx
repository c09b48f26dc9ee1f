import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { linkTo, route, type Section } from "../state.ts";

export interface Row {
  readonly id: string;
  readonly title: string;
  readonly note: string | undefined;
  readonly tone?: string;
  readonly aside?: string | undefined;
}

interface Props {
  section: Section;
  rows: readonly Row[];
  /** The row that is shown while the address names none. */
  fallback: string | undefined;
  action?: ComponentChildren;
  /** The detail of a row. */
  children: (id: string | undefined) => ComponentChildren;
}

const steps: Readonly<Record<string, number>> = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 };

/** A list with a search, beside the detail of one row. A narrow window shows one or the other. */
export function Browser({ section, rows, fallback, action, children }: Props): VNode {
  const [query, setQuery] = useState("");
  const search = useRef<HTMLInputElement>(null);
  const list = useRef<HTMLUListElement>(null);
  const { id: chosen } = route.value;
  const current = chosen ?? fallback;
  const found = matching(rows, query);
  const tabStop = found.find(({ id }) => id === current) ?? found[0];

  useEffect(() => {
    const focusSearch = (event: KeyboardEvent): void => {
      if (event.key !== "/" || (event.target as Element).matches("input, textarea, select")) return;
      event.preventDefault();
      search.current?.focus();
      search.current?.select();
    };
    addEventListener("keydown", focusSearch);
    return () => removeEventListener("keydown", focusSearch);
  }, []);

  const onKeyDown = (event: KeyboardEvent): void => {
    const links = [...list.current!.querySelectorAll("a")];
    const index = links.indexOf(event.target as HTMLAnchorElement);
    const step = steps[event.key];
    if (event.key === "Enter" && event.target === search.current) links[0]?.click();
    if (step === undefined) return;
    event.preventDefault();
    (index + step < 0 ? search.current : links[Math.min(index + step, links.length - 1)])?.focus();
  };

  return (
    <main class={`browser ${chosen === undefined ? "" : "open"}`}>
      <div class="list" onKeyDown={onKeyDown}>
        <div class="search">
          <input
            ref={search}
            type="search"
            placeholder={`Search ${section}`}
            aria-label={`Search ${section}`}
            aria-keyshortcuts="/"
            onInput={({ currentTarget }) => setQuery(currentTarget.value)}
          />
          {action}
        </div>
        <ul ref={list} aria-label={section}>
          {found.map((row) => (
            <li key={row.id}>
              <a href={linkTo(section, row.id)} aria-current={row.id === current} tabIndex={row === tabStop ? 0 : -1}>
                {row.tone && <span class={`dot ${row.tone}`} />}
                <strong>{row.title}</strong>
                <span class="aside">{row.aside}</span>
                <span class="note">{row.note}</span>
              </a>
            </li>
          ))}
          {found.length === 0 && <li class="none">{rows.length > 0 ? "Nothing matches." : `No ${section}.`}</li>}
        </ul>
      </div>
      <div class="detail" key={current}>
        <a class="back" href={linkTo(section)}>
          ← All {section}
        </a>
        {children(current)}
      </div>
    </main>
  );
}

/** The rows that have each word, with those first that have them all in the title. */
function matching(rows: readonly Row[], query: string): readonly Row[] {
  const words = query.toLowerCase().split(/\s+/);
  const isIn = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word));
  const found = rows.filter(({ title, note = "" }) => isIn(`${title} ${note}`));
  return [...found.filter(({ title }) => isIn(title)), ...found.filter(({ title }) => !isIn(title))];
}
