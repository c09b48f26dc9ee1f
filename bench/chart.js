// Draws the README's chart: calls per second, a panel for each revision.
const [WIDTH, LABELS, ROW, HEAD] = [380, 108, 28, 34];

const style = `
  text { font: 13px system-ui, sans-serif; fill: #1f2328 }
  .title, .own { font-weight: 600 }
  rect { fill: #afb8c1 }
  rect.own { fill: #0969da }
  rect.page { fill: #fff }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 }
    rect { fill: #57606a }
    rect.own { fill: #4493f8 }
    rect.page { fill: #0d1117 }
  }`;

/** Each panel has a `title` and `bars` of `{ name, rate, isOwn }`. All share one scale, which starts at 0. */
export function drawChart(panels) {
  const longest = Math.max(...panels.flatMap(({ bars }) => bars.map(({ rate }) => rate)));
  const height = HEAD + ROW * Math.max(...panels.map(({ bars }) => bars.length)) + 8;
  const drawBar = ({ name, rate, isOwn }, index) => {
    const [y, length] = [HEAD + ROW * index, Math.round(((WIDTH - LABELS - 64) * rate) / longest)];
    const kind = isOwn ? ' class="own"' : "";
    return [
      `<text${kind} x="${LABELS - 8}" y="${y + 15}" text-anchor="end">${name}</text>`,
      `<rect${kind} x="${LABELS}" y="${y}" width="${length}" height="20" rx="2"/>`,
      `<text${kind} x="${LABELS + length + 6}" y="${y + 15}">${Math.round(rate).toLocaleString("en")}</text>`,
    ];
  };
  const drawPanel = ({ title, bars }, index) => [
    `<g transform="translate(${WIDTH * index})">`,
    `<text class="title" x="12" y="20">${title}</text>`,
    ...bars.toSorted((a, b) => b.rate - a.rate).flatMap(drawBar),
    "</g>",
  ];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH * panels.length}" height="${height}" role="img">`,
    `<style>${style}\n</style>`,
    '<rect class="page" width="100%" height="100%"/>',
    ...panels.flatMap(drawPanel),
    "</svg>\n",
  ].join("\n");
}
