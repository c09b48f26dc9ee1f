/** @type {import("toolwright").Action<{ repository: string, locale: string }>} */
export default async function latestRelease({ repository, locale }, ctx) {
  const url = `https://api.github.com/repos/${repository}/releases/latest`;
  const token = ctx.getSecret("GITHUB_TOKEN", url);
  const response = await ctx.fetch(url, { headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (!response.ok) {
    const text = response.error ?? `GitHub answered ${response.status} for ${repository}.`;
    return { content: [{ type: "text", text }], isError: true };
  }

  /** @type {{ tag_name: string, published_at: string }} */
  const release = response.json();
  const day = new Date(release.published_at).toLocaleDateString(locale, { dateStyle: "long", timeZone: "UTC" });
  return { content: [{ type: "text", text: `${repository} ${release.tag_name}, ${day}` }] };
}
