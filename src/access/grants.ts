// A grant is stored with a topic, which says what it answers: "" for the tool's own question, ":key" for a
// `ctx.consent`, and "*" for all of them. For a tool that somebody else can change, the topic ends with the fingerprint
// of the definition that the person agreed to, so the grant stops counting when the definition changes.

const PIN = "\n@";

/** The topic to store for a tool whose definition has this fingerprint. */
export function pinTopic(topic: string, fingerprint: string | undefined): string {
  return fingerprint === undefined ? topic : topic + PIN + fingerprint;
}

/** The topics, among those stored, that count for a tool whose definition has this fingerprint. */
export function grantedTopics(stored: readonly string[], fingerprint: string | undefined): string[] {
  if (fingerprint === undefined) return [...stored];
  const suffix = PIN + fingerprint;
  const current = stored.filter((topic) => topic.endsWith(suffix)).map((topic) => topic.slice(0, -suffix.length));
  // An operator who names only a store grants by the tool's name, with no definition at hand.
  return stored.includes("*") ? [...current, "*"] : current;
}
