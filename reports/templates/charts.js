const PRINT_WIDTH = 680; // A4 or Letter, less the margins
const charts = all(".chart");
const dated = (chart) => chart.layout?.xaxis.type === "date";

// The vertical axis that fits what is drawn between two dates.
function fitted(chart, [from, to]) {
  const { type, dtick } = chart.firstAxis;
  let [low, high] = [Infinity, -Infinity];
  for (const { x, y, visible, fill } of chart.data) {
    if (visible === "legendonly") continue;
    const first = x.findIndex((date) => moment(date) >= from);
    const last = x.findLastIndex((date) => moment(date) <= to);
    if (first < 0 || last < 0) continue;
    for (const value of [...y.slice(Math.max(first - 1, 0), last + 2), fill === "tozeroy" ? 0 : NaN]) {
      const level = type === "log" ? Math.log10(value) : value;
      if (Number.isFinite(level)) [low, high] = [Math.min(low, level), Math.max(high, level)];
    }
  }
  if (!(low < high)) return {};
  const margin = (high - low) / 20;
  return { "yaxis.range": [low - margin, high + margin], "yaxis.dtick": high - low > 0.9 ? (dtick ?? null) : null };
}

// A zoom or a reset of one chart of dates is made in all those of its section.
function follow(source, change) {
  if (!Object.keys(change).some((key) => key.startsWith("xaxis."))) return;
  const { autorange, range } = source.layout.xaxis;
  for (const chart of all(".chart", source.closest("section")).filter(dated)) {
    const update = autorange ? { "xaxis.autorange": true } : { "xaxis.range": [...range] };
    if (chart.firstAxis.type !== "category") {
      const whole = { "yaxis.autorange": true, "yaxis.dtick": chart.firstAxis.dtick ?? null };
      Object.assign(update, autorange ? whole : fitted(chart, range.map(moment)));
    }
    Plotly.update(chart, {}, update); // unlike relayout, this does not call back here
  }
}

async function draw(chart, { data, layout }) {
  chart.firstAxis = { ...layout.yaxis };
  layout.yaxis.fixedrange = layout.xaxis.type === "date";
  // On a phone a drag must scroll the page.
  layout.dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  await Plotly.newPlot(chart, data, layout, { displayModeBar: false, showTips: false, doubleClick: "autosize" });
  if (!dated(chart)) return;
  chart.on("plotly_relayout", (change) => follow(chart, change));
  chart.on("plotly_click", ({ points }) => dispatchEvent(new CustomEvent("pick", { detail: moment(points[0].x) })));
}

function resize(width) {
  for (const chart of charts.filter((chart) => chart.layout)) {
    const wanted = width ?? chart.clientWidth;
    if (wanted !== chart.layout.width) Plotly.relayout(chart, { width: wanted });
  }
}
let printing = false;
addEventListener("resize", () => printing || resize());
addEventListener("beforeprint", () => ((printing = true), resize(PRINT_WIDTH)));
addEventListener("afterprint", () => ((printing = false), requestAnimationFrame(() => resize())));

(async () => {
  for (const [i, chart] of charts.entries()) {
    figures[i].layout.width = chart.clientWidth;
    await draw(chart, figures[i]);
    await new Promise((resolve) => setTimeout(resolve));
  }
  await Promise.all(pickers);
  document.body.dataset.drawn = "true";
})();
