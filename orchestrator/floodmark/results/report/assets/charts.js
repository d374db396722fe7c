// Chart.js, in the page's colours and usable with the keyboard.
"use strict";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 }).format;

/**
 * Draw a chart in `box`, in place of any that is there. If its points can be picked, `pick` takes the dataset and index
 * of one, and gives the `label` of what that does and a function to `act`.
 */
function draw(box, label, { type, data, options }, pick) {
  if (!box.firstChild) box.append(make("div", { className: "plot" }, make("canvas", { tabIndex: 0, role: "img" })), make("p", { className: "reading", role: "status" }));
  const [canvas, reading] = [box.querySelector("canvas"), box.lastChild];
  let isTouched = false;
  canvas.onpointerdown = ({ pointerType }) => (isTouched = pointerType !== "mouse");
  reading.replaceChildren();

  /** A finger cannot hover, so a tap only reads the point, and offers to pick it. */
  function clicked(chart, points) {
    const offer = pick?.(points[0].datasetIndex, points[0].index);
    if (offer && !isTouched) return offer.act();
    readPoints(chart, points, reading);
    if (offer) reading.append(" ", link(offer.act, offer.label));
  }

  canvas.ariaLabel = `${label}. The arrow keys read its values.`;
  Chart.getChart(canvas)?.destroy();
  Object.assign(Chart.defaults, { color: colour("faint"), borderColor: colour("line"), locale: "en" });
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const tooltip = {
    backgroundColor: colour("card"), titleColor: colour("ink"), bodyColor: colour("ink"),
    borderColor: colour("edge"), borderWidth: 1, displayColors: false,
  };
  const shared = {
    animation: false,
    maintainAspectRatio: false,
    plugins: { tooltip, legend: { display: data.datasets.length > 1, align: "start", onClick: null, labels: { boxWidth: 12 } } },
    // Picking may replace the chart, so it waits until Chart.js has finished with the event.
    onClick: (_, points, chart) => points.length && queueMicrotask(() => clicked(chart, points)),
  };
  followKeys(new Chart(canvas, { type, data, options: Chart.helpers.merge(shared, options) }), reading, pick);
}

/** The arrow keys, Home and End move the tooltip from left to right, and Enter picks its point. */
function followKeys(chart, reading, pick) {
  let at = -1;
  chart.canvas.onblur = () => showPoints(chart, []);
  chart.canvas.onkeydown = (event) => {
    const stops = stopsOf(chart);
    const to = { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: Infinity }[event.key];
    if (event.key === "Enter" && stops[at]) pick?.(stops[at][0].datasetIndex, stops[at][0].index).act();
    if (to === undefined || !stops.length) return;
    event.preventDefault();
    at = Math.max(0, Math.min(stops.length - 1, to));
    readPoints(chart, stops[at], reading);
  };
}

/** For each place where the keyboard stops, the points that are there. */
function stopsOf({ config, data: { labels, datasets } }) {
  if (config.type === "bar") return labels.map((_, index) => datasets.map((_, datasetIndex) => ({ datasetIndex, index })));
  const points = datasets.flatMap((set, datasetIndex) => (set.showLine ? [] : set.data.map(({ x }, index) => ({ datasetIndex, index, x }))));
  return points.sort((one, other) => one.x - other.x).map((point) => [point]);
}

function showPoints(chart, points) {
  if (!chart.canvas) return;
  chart.setActiveElements(points);
  chart.tooltip.setActiveElements(points, { x: 0, y: 0 });
  chart.update();
}

/** Write the tooltip of some points below the chart, where it stays. */
function readPoints(chart, points, reading) {
  showPoints(chart, points);
  reading.textContent = [...chart.tooltip.title, ...chart.tooltip.body.flatMap((part) => part.lines)].join(". ");
}

/** Stacked bars. Each series has a `name`, `values` and the name of a `tone`. */
function drawBars(box, label, labels, series, { exact = number, tick = compact, whole = true, titles = labels, axisWidth, pick } = {}) {
  const datasets = series.map(({ name, values, tone }) => ({
    label: name, data: values, backgroundColor: colour(tone), maxBarThickness: 48, categoryPercentage: 1, barPercentage: labels.length > 150 ? 1 : 0.85,
  }));
  const line = ({ dataset, raw }) => `${dataset.label}: ${raw === null ? "no value" : exact(raw)}`;
  const options = {
    interaction: { mode: "index", intersect: false },
    plugins: { tooltip: { callbacks: { title: ([first]) => first && titles[first.dataIndex], label: line } } },
    scales: {
      x: { stacked: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 24 } },
      y: {
        stacked: true, border: { display: false }, afterFit: (axis) => (axis.width = axisWidth ?? axis.width),
        ticks: { maxTicksLimit: 5, precision: whole ? 0 : undefined, callback: (value) => tick(value) },
      },
    },
  };
  draw(box, label, { type: "bar", data: { labels, datasets }, options }, pick && ((_, index) => pick(index)));
}
