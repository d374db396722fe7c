// The chart of contacts by day, and the heat map of the busiest pairs. It builds on the report's page.js.
"use strict";

const DAY = 86400000;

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

const interactions = dataOf("interactions");
charts.push(() => drawDays(interactions));
