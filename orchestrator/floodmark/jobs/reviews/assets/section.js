// The charts of score against price, and the list of comments. It builds on the report's page.js.
"use strict";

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

const reviews = dataOf("reviews");
offerComments(reviews);
charts.push(() => Promise.all(reviews.scales.map((scale, place) => drawPrices(reviews, scale, place))));
