// What the client does to the view's own document.
import type { HostContext } from "./types.ts";

/** A library gets this long to render, before a page counts as empty. */
const RENDER_WAIT_MS = 300;
const NOTICE_STYLE = "margin:8px 0;white-space:pre-wrap;overflow-wrap:anywhere;";
const ERROR_COLOR = "color:var(--color-text-danger,light-dark(#b42318,#ff9b90))";

let fonts: HTMLStyleElement | undefined;

/** Gives the document the host's theme, language, CSS variables and fonts. */
export function applyHostContext({ theme, locale, styles }: HostContext): void {
  const root = document.documentElement;
  if (theme) {
    root.dataset["theme"] = theme;
    root.style.colorScheme = theme;
  }
  if (locale) root.lang ||= locale;
  for (const [name, value] of Object.entries(styles?.variables ?? {})) root.style.setProperty(name, value ?? null);
  if (styles?.css?.fonts) {
    fonts ??= document.head.appendChild(document.createElement("style"));
    fonts.textContent = styles.css.fonts;
  }
}

/** Reports the content's height whenever it changes. The width is the host's to choose. */
export function watchHeight(report: (height: number) => void): void {
  const root = document.documentElement;
  let last: number | undefined;
  const measure = (): void => {
    // A document that is as high as its frame could otherwise never shrink.
    const own = root.style.height;
    root.style.height = "max-content";
    const height = Math.ceil(root.getBoundingClientRect().height);
    root.style.height = own;
    if (height !== last) report(height);
    last = height;
  };
  new ResizeObserver(measure).observe(root);
  // A browser tells a frame that is out of sight of no resize, and a frame with no height is out of sight.
  new MutationObserver(measure).observe(document, { childList: true, characterData: true, subtree: true });
  measure();
}

/** Follows links in the browser's place, since a sandboxed frame opens no window and would replace the view with the page. */
export function interceptLinks(open: (url: string) => void): void {
  addEventListener("click", (event) => {
    const link = event.composedPath().find((target) => target instanceof Element && target.matches(":any-link"));
    const href = (link as Element | undefined)?.getAttribute("href")?.trim();
    if (event.defaultPrevented || href === undefined || /^(javascript|blob|data):/i.test(href)) return;
    event.preventDefault();
    // A view has no address, so the browser would resolve even "#top" against the host's, and leave the view.
    if (href.startsWith("#")) location.hash = href;
    else if (/^[a-z][a-z\d+.-]*:/i.test(href)) open(href);
    else if (href) throw new Error(`A view can open only a whole address, and not "${href}".`);
  });
}

/**
 * Keeps the frame from being blank. An error that the view's code does not catch is shown until the next click. While
 * the view shows nothing of its own, the text or error of `fallback` is shown. Returns a function that checks again.
 */
export function showNotices(fallback: () => { error: string | undefined; text: string }): () => void {
  const notice = document.createElement("p");
  let uncaught: string | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;

  const update = (): void => {
    notice.remove();
    const { body } = document;
    const isBlank = !body.innerText.trim() && !hasMedia(body);
    const { error, text } = isBlank ? fallback() : { error: undefined, text: "" };
    const problem = uncaught ?? error;
    notice.textContent = problem ?? text;
    notice.role = problem ? "alert" : "status";
    notice.style.cssText = NOTICE_STYLE + (problem ? ERROR_COLOR : "");
    if (notice.textContent) body.append(notice);
    observer.takeRecords();
  };
  const checkSoon = (): void => {
    timer ??= setTimeout(() => {
      timer = undefined;
      update();
    }, RENDER_WAIT_MS);
  };
  const observer = new MutationObserver(() => {
    if (notice.isConnected && uncaught === undefined) checkSoon();
  });
  observer.observe(document, { childList: true, characterData: true, subtree: true });

  const onUncaught = (error: unknown): void => {
    uncaught = error instanceof Error ? error.message : String(error);
    checkSoon();
  };
  addEventListener("error", ({ error }) => error && onUncaught(error));
  addEventListener("unhandledrejection", ({ reason }) => onUncaught(reason));
  addEventListener("pointerdown", () => {
    if (uncaught !== undefined) checkSoon();
    uncaught = undefined;
  });
  return checkSoon;
}

/** Whether the page has something to see that is not text. What a shadow root holds is not known, so it counts. */
function hasMedia(body: HTMLElement): boolean {
  const isMedia = (element: Element): boolean =>
    element.shadowRoot !== null || element.matches("img,svg,canvas,video,audio,iframe,input,textarea,progress,[style]");
  return [...body.querySelectorAll("*")].some(isMedia);
}
