const percent = (points) => `${(points / 100).toFixed(2)}%`;

// Undoes packed_weights in payload.py, and shows the last bar up to the date that is picked.
async function startPicker(figure, { dates, symbols, weights }) {
  const stream = new Blob([bytes(weights)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const [before, input, after, summary] = figure.querySelector(".picker").children;
  let row;

  function basisPoints(column) {
    let code = 0;
    for (let at = column * dates.length + row, scale = 1; at < planes.length; at += dates.length * symbols.length) {
      code += planes[at] * scale;
      scale *= 256;
    }
    return code ? Math.floor((code - 1) / 2) * (code % 2 ? 1 : -1) : null;
  }

  function show(wanted) {
    row = Math.min(Math.max(wanted, 0), dates.length - 1);
    const held = symbols.map((symbol, column) => [symbol, basisPoints(column)]).filter(([, size]) => size !== null);
    held.sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
    const body = figure.querySelector("tbody");
    body.replaceChildren();
    for (const [symbol, size] of held) {
      const line = body.insertRow();
      Object.assign(line.insertCell(), { textContent: symbol, className: "text" });
      line.insertCell().textContent = percent(size);
    }
    const short = held.filter(([, size]) => size < 0 || Object.is(size, -0)).length;
    const count = held.length ? `${held.length - short} long, ${short} short` : "nothing held";
    summary.value = `${dates[row].replace("T", " ")}: ${count}`;
    arrange(figure);
  }

  const upTo = (time) => dates.findLastIndex((date) => moment(date) <= time);
  const go = (wanted) => (show(wanted), (input.value = dates[row]));
  Object.assign(input, { type: dates[0].length > 10 ? "datetime-local" : "date", min: dates[0], max: dates.at(-1) });
  input.oninput = () => input.value && show(upTo(moment(input.value)));
  before.onclick = () => go(row - 1);
  after.onclick = () => go(row + 1);
  addEventListener("pick", ({ detail }) => go(upTo(detail)));
  go(dates.length - 1);
}
const pickers = all(".holdings").map((figure, i) => startPicker(figure, holdings[i]));
