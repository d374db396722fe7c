// Draws the charts from the page's JSON. Users' text reaches the document only as textContent, and Plotly
// only through `plain`: as tick text or hover text, never as a coordinate or in a template.
"use strict";

const DAY = 86400000;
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

/** The first and last day to show: a few stray dates, such as 1970, would squeeze all others into a sliver. */
function openingDays(times, totals) {
  const all = sum(totals);
  let passed = 0;
  const reached = totals.map((total) => (passed += total));
  const between = (tail) => [
    times[reached.findIndex((count) => count > tail)],
    times[reached.findIndex((count) => count >= all - tail)],
  ];
  const [whole, bulk] = [between(0), between(all * 0.005)];
  const zoomed = whole[1] - whole[0] > 2 * (bulk[1] - bulk[0]) + 60 * DAY;
  byId("zoomed").hidden = !zoomed;
  return zoomed ? bulk : whole;
}

/** Cells of `step` ms: their edges, and the days in each. A stretch of months with no contact is one empty cell. */
function cellsOf(times, step) {
  const [edges, cells] = [[], []];
  times.forEach((time, day) => {
    const start = Math.floor(time / step) * step - DAY / 2;
    if (start + step !== edges.at(-1)) {
      if (start !== edges.at(-1)) {
        if (edges.length) cells.push([]);
        edges.push(start);
      }
      edges.push(start + step);
      cells.push([]);
    }
    cells.at(-1).push(day);
  });
  return { edges, cells };
}

/** Plotly drops cells narrower than a pixel, and bursts with them. So over a long `span`, a cell is the busiest of several days. */
function heatCells({ days, busiest }, span) {
  const pixels = Math.max(100, byId("days-chart").clientWidth - 250);
  const together = Math.ceil(span / DAY / (pixels / 2));
  byId("coarse").textContent = together > 1 ? `At this zoom, a cell shows the busiest of ${number(together)} days.` : "";
  const { edges, cells } = cellsOf(days.map((day) => Date.parse(day)), together * DAY);
  const width = narrow.matches ? 24 : 50;
  const [z, text] = [[], []];
  for (const { source, target, counts } of busiest) {
    const peaks = cells.map((cell) => cell.reduce((peak, day) => (counts[day] > counts[peak] ? day : peak), cell[0]));
    const names = `from ${plain(source, width)}<br>to ${plain(target, width)}`;
    // By the square root, so that one burst does not bleach every other cell.
    z.push(peaks.map((day) => Math.sqrt(counts[day]) || null));
    text.push(peaks.map((day) => (counts[day] ? `${names}<br>${days[day]}: <b>${number(counts[day])}</b>` : "")));
  }
  return { x: edges.map(stamp), z, text, xgap: span / DAY < pixels / 7 ? 1 : 0 };
}

function heatMap(interactions, span) {
  const pairs = interactions.busiest;
  const most = Math.max(2, ...pairs.map((pair) => Math.max(...pair.counts)));
  const ticks = [0.05, 0.2, 0.5].map((part) => Number(Math.ceil(most * part).toPrecision(1))).concat(most);
  return {
    ...heatCells(interactions, span), type: "heatmap", yaxis: "y2", y: pairs.map((_, rank) => rank), ygap: 2,
    hoverongaps: false, hovertemplate: "%{text}<extra></extra>",
    zmin: 0, zmax: Math.sqrt(most), colorscale: [[0, "#e6eff8"], [0.35, "#97bee2"], [0.7, BLUE], [1, "#0c2747"]],
    showscale: !narrow.matches && pairs.length > 3,
    colorbar: {
      thickness: 10, outlinewidth: 0, lenmode: "pixels", len: Math.min(200, 19 * pairs.length), y: 0, yanchor: "bottom", ypad: 0,
      tickvals: ticks.map(Math.sqrt), ticktext: ticks.map(number),
    },
  };
}

async function drawDays(interactions) {
  const { days, totals, busiest } = interactions;
  const times = days.map((day) => Date.parse(day));
  const [first, last] = openingDays(times, totals);
  const room = Math.max(DAY / 2, (7 * DAY - (last - first)) / 2);
  const [above, gap, below] = [150, 20, Math.max(48, 19 * busiest.length)];
  const height = above + gap + below;
  const width = narrow.matches ? 8 : 20;
  const daily = {
    type: "bar", x: days, y: totals, width: DAY * (last - first > 200 * DAY ? 1 : 0.8), marker: { color: BLUE },
    hovertemplate: "%{x|%A %Y-%m-%d}: <b>%{y:,}</b><extra></extra>",
  };
  const chart = await draw("days-chart", [daily, heatMap(interactions, last - first + 2 * room)], {
    height: height + 70, showlegend: false,
    xaxis: axis({ type: "date", anchor: "y2", fixedrange: false, showgrid: false, range: [stamp(first - room), stamp(last + room)] }),
    yaxis: axis({ domain: [1 - above / height, 1], rangemode: "nonnegative", ...wholeTicks(Math.max(...totals)) }),
    yaxis2: axis({
      domain: [0, below / height], type: "linear", range: [busiest.length - 0.5, -0.5], showgrid: false,
      tickvals: busiest.map((_, rank) => rank), tickfont: { color: INK, size: narrow.matches ? 10 : 12 },
      ticktext: busiest.map((pair) => `${plain(pair.source, width)} → ${plain(pair.target, width)}`),
    }),
  });
  chart.removeAllListeners("plotly_relayout");
  chart.on("plotly_relayout", () => {
    const [from, to] = chart.layout.xaxis.range.map((edge) => Date.parse(edge));
    const { x, z, text, xgap } = heatCells(interactions, Math.max(DAY, to - from || 0));
    Plotly.restyle(chart, { x: [x], z: [z], text: [text], xgap }, 1);
  });
}

/** The products that no cheaper one equals or beats, from the cheapest up. */
function frontier(products) {
  let best = 0;
  const byPrice = [...products].sort((one, other) => one.amount - other.amount || other.score - one.score);
  return byPrice.filter((product) => product.score > best && (best = product.score));
}

async function drawPrices({ products, buys }, { currency, limit }, place) {
  const priced = products
    .map((product, index) => ({ ...product, index, total: sum(Object.values(product.counts)) }))
    .filter((product) => product.amount !== null && product.currency === currency);
  const amounts = priced.map((product) => product.amount);
  const logarithmic = Math.min(...amounts) > 0 && Math.max(...amounts) > 20 * Math.min(...amounts);
  const most = Math.max(20, ...priced.map((product) => product.total));
  const at = (some) => ({ type: "scatter", x: some.map((each) => each.amount), y: some.map((each) => each.score) });
  const dots = (name, some, color, opacity) => ({
    ...at(some), name, mode: "markers", customdata: some.map((each) => each.index),
    marker: { color, opacity, size: some.map((each) => 6 + 18 * Math.sqrt(each.total / most)), line: { color: "white", width: 1 } },
    hovertext: some.map((each) => [
      `<b>${plain(each.name, narrow.matches ? 32 : 70)}</b>`,
      `${plain(each.price, 30)}, score ${each.score.toFixed(3)}`,
      `${number(each.counts.positive)} positive, ${number(each.counts.negative)} negative`,
    ].join("<br>")),
    hovertemplate: "%{hovertext}<extra></extra>",
  });
  const traces = [
    { ...at(frontier(priced)), name: "best for the money", mode: "lines", hoverinfo: "skip", line: { color: FAINT, width: 1, shape: "hv" } },
    dots("other products", priced.filter((each) => each.index >= buys), BLUE, 0.45),
    dots("best buys", priced.filter((each) => each.index < buys), AMBER, 0.95),
  ];
  const line = { type: "line", x0: limit, x1: limit, yref: "paper", y0: 0, y1: 1, line: { color: RED, width: 1, dash: "dash" } };
  const chart = await draw(`prices-chart-${place}`, traces, {
    height: 380, showlegend: true, hovermode: "closest",
    shapes: limit ? [{ ...line, name: "price limit", showlegend: true }] : [],
    xaxis: axis({
      type: logarithmic ? "log" : "linear", rangemode: "nonnegative", fixedrange: false, tickformat: ",~r",
      title: titled(`price${currency ? ` in ${plain(currency, 12)}` : ", no currency given"}${logarithmic ? " (log scale)" : ""}`),
      ...(logarithmic && Math.max(...amounts) < 1e4 * Math.min(...amounts) && { dtick: narrow.matches ? 1 : "D2" }),
    }),
    yaxis: axis({ title: titled("score"), range: [-0.05, 1.05] }),
  });
  chart.removeAllListeners("plotly_click");
  chart.on("plotly_click", ({ points }) => {
    showProduct(products, points[0].customdata);
    byId("comments").scrollIntoView();
  });
}

function listProducts(products, search) {
  const words = search.toLowerCase().split(/\s+/);
  const options = products.flatMap((product, index) =>
    words.every((word) => `${product.name} ${product.price}`.toLowerCase().includes(word))
      ? [new Option([product.name, product.price].filter(Boolean).map(isolated).join(" · "), index)]
      : [],
  );
  byId("product").replaceChildren(...(options.length ? options : [new Option("No product on this page matches", -1)]));
}

function showComments(products) {
  const product = products[byId("product").value];
  for (const kind of document.querySelectorAll(".kind")) {
    const [comments, count] = [product?.comments[kind.id] ?? [], product?.counts[kind.id] ?? 0];
    kind.querySelector(".note").textContent = (comments.length < count ? `${comments.length} of ` : "") + number(count);
    const list = kind.querySelector("ul");
    list.replaceChildren(...comments.map((textContent) => Object.assign(document.createElement("li"), { textContent, dir: "auto" })));
    list.scrollTop = 0;
    kind.hidden = !count;
  }
}

function showProduct(products, index) {
  byId("search").value = "";
  listProducts(products, "");
  byId("product").value = index;
  showComments(products);
}

function offerComments({ products }) {
  byId("product").addEventListener("change", () => showComments(products));
  byId("search").addEventListener("input", ({ target }) => {
    listProducts(products, target.value);
    showComments(products);
  });
  for (const link of document.querySelectorAll("[data-product]")) {
    link.addEventListener("click", () => showProduct(products, link.dataset.product));
  }
  showProduct(products, 0);
}

const [timeline, interactions, reviews] = ["timeline", "interactions", "reviews"].map((name) =>
  JSON.parse(byId(`${name}-data`)?.textContent ?? "null"),
);

async function drawAll() {
  if (interactions) await drawDays(interactions);
  if (reviews) await Promise.all(reviews.scales.map((scale, place) => drawPrices(reviews, scale, place)));
  if (timeline) await drawTimeline(timeline);
  document.body.classList.add("drawn");
}

if (reviews) offerComments(reviews);
narrow.addEventListener("change", drawAll);
drawAll();
