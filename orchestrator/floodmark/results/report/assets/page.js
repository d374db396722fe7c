// Draws the charts from the page's JSON. Users' text reaches the document only as textContent, and Plotly
// only through `plain`: as tick text or hover text, never as a coordinate or in a template.
"use strict";

const style = getComputedStyle(document.body);
const [INK, FAINT, LINE, BLUE, AMBER, RED, GREY] = ["ink", "faint", "line", "blue", "amber", "red", "grey"].map(
  (name) => style.getPropertyValue(`--${name}`).trim(),
);
const narrow = matchMedia("(max-width: 700px)");
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const sum = (values) => values.reduce((total, value) => total + value, 0);
// Plotly would read a number of milliseconds in the viewer's time zone.
const stamp = (ms) => new Date(ms).toISOString().slice(0, -1);
const isolated = (text) => `\u2068${text}\u2069`;

/** Text that Plotly shows as it is, cut in the middle to `most` characters. */
function plain(text, most) {
  const letters = [...text];
  if (letters.length > most) {
    const end = Math.floor(most / 3);
    letters.splice(most - end - 1, letters.length - most + 1, "…");
  }
  return isolated(letters.join("").replace(/[&<>$%]/g, (mark) => `&#${mark.charCodeAt(0)};`));
}

function axis(more) {
  return { gridcolor: LINE, linecolor: LINE, zeroline: false, automargin: true, ticklabelstandoff: 4, fixedrange: true, ...more };
}

const titled = (text) => ({ text, font: { size: 12 }, standoff: 8 });
/** Ticks that are whole numbers, which Plotly's own are not on a short axis. */
const wholeTicks = (largest) => (largest <= 6 ? { dtick: largest > 3 ? 2 : 1 } : { nticks: 5 });

function draw(id, traces, layout) {
  const shared = {
    font: { family: style.fontFamily, size: 12, color: FAINT },
    margin: { l: 8, r: 8, t: 28, b: 8 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { bgcolor: "white", bordercolor: GREY, font: { color: INK }, align: "left" },
    // On a phone, a drag scrolls the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
  };
  const buttons = [["zoomIn2d", "zoomOut2d", "autoScale2d", "toImage"]];
  const config = { responsive: true, displaylogo: false, modeBarButtons: buttons, doubleClick: "autosize" };
  byId(id).style.height = `${layout.height}px`;
  return Plotly.react(id, traces, { ...shared, ...layout }, config);
}

function drawTimeline({ bars, step_ms: step }) {
  const x = bars.map((bar) => stamp(bar.time_ms));
  const batches = bars.map((bar) => (bar.first === bar.last ? `batch ${bar.first}` : `batches ${bar.first} to ${bar.last}`));
  const series = (name, color, value, yaxis, shown) => ({
    type: "bar", name, x, yaxis, y: bars.map(value), width: step * 0.8, marker: { color },
    legendgroup: name, showlegend: yaxis === "y", hovertext: batches,
    hovertemplate: `%{x}, %{hovertext}<br>${shown} ${name}<extra></extra>`,
  });
  const [files, bytes] = [["y", "files: %{y:,}"], ["y2", "%{y:,} bytes"]];
  const traces = [
    series("counted", BLUE, (bar) => bar.files - bar.late, ...files),
    series("counted late", AMBER, (bar) => bar.late, ...files),
    series("withdrawn", GREY, (bar) => bar.withdrawn_files, ...files),
    series("held or quarantined", RED, (bar) => bar.stopped, ...files),
    series("counted", BLUE, (bar) => bar.size, ...bytes),
    series("withdrawn", GREY, (bar) => bar.withdrawn_size, ...bytes),
  ].filter((trace) => trace.name === "counted" || trace.y.some(Boolean));
  const most = Math.max(...bars.map((bar) => bar.files + bar.withdrawn_files + bar.stopped));
  const [first, last] = [bars[0].time_ms, bars.at(-1).time_ms];
  const room = Math.max(0.7 * step, (12 * step - (last - first)) / 2);
  const include = [stamp(first - room), stamp(last + room)];
  return draw("timeline-chart", traces, {
    height: 280, barmode: "stack", showlegend: true,
    xaxis: axis({ type: "date", anchor: "y2", fixedrange: false, showgrid: false, autorangeoptions: { include } }),
    yaxis: axis({ domain: [0.52, 1], title: titled("files"), rangemode: "nonnegative", ...wholeTicks(most) }),
    yaxis2: axis({ domain: [0, 0.4], title: titled("bytes"), rangemode: "nonnegative", tickformat: "~s", ticksuffix: "B", nticks: 4 }),
  });
}

const dataOf = (name) => JSON.parse(byId(`${name}-data`)?.textContent ?? "null");
const timeline = dataOf("timeline");
/** The functions that draw the charts. A job's section.js adds its own. */
const charts = timeline ? [() => drawTimeline(timeline)] : [];

async function drawAll() {
  // The job's charts are at the top of the page, so they are drawn first.
  for (const chart of [...charts].reverse()) await chart();
  document.body.classList.add("drawn");
}

narrow.addEventListener("change", drawAll);
addEventListener("DOMContentLoaded", drawAll);
