/** The only wildcard is a final `/*`. Queries and fragments play no part, and an invalid pattern matches nothing. */
export function matchesScope(pattern: string, url: string): boolean {
  const base = baseOf(pattern);
  if (!base || !URL.canParse(url)) return false;
  const { origin, pathname } = new URL(url);
  if (origin !== base.origin) return false;
  if (pathname === base.pathname) return true;
  return pattern.endsWith("/*") && (base.pathname === "/" || pathname.startsWith(`${base.pathname}/`));
}

/** Why a pattern will not match what its author meant, if there is a reason. */
export function scopeFault(pattern: string): string | undefined {
  const base = baseOf(pattern);
  if (!base) return "it is not an http or https URL";
  return `${base.host}${base.pathname}`.includes("*") ? "the only wildcard is a final /*" : undefined;
}

/** The origins that the patterns can match, each once. */
export function scopeOrigins(patterns: readonly string[]): string[] {
  const bases = patterns.map(baseOf).filter((base) => base !== undefined);
  return [...new Set(bases.map(({ origin }) => origin))];
}

/** Why a request is not sent. The URL's query is left out. */
export function outOfScope(secretName: string, url: string): string {
  const place = url.replace(/[?#].*/s, "");
  return `Blocked: the request carries the secret ${secretName}, and ${place} is outside its scope.`;
}

function baseOf(pattern: string): URL | undefined {
  const base = pattern.replace(/\/\*$/, "");
  const url = URL.canParse(base) ? new URL(base) : undefined;
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}
