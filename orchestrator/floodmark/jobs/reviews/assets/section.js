// The best buys within a price, the charts of score against price, and the comments.

const isolated = (text) => `\u2068${text}\u2069`;
const commentsOn = (product) => sum(Object.values(product.counts));

/** The amount and currency of a typed price, by the rules of prices.py, or null. */
function readPrice(text, { spellings, factors }) {
  const [, before, digits, after] = text.normalize("NFKC").toLowerCase().match(/^([^\d-]*)(\d(?:[\d.,' ]*\d)?)(\D*)$/) ?? [];
  const found = digits?.match(/^(?:([1-9]\d{0,2}([.,' ])(?:\d{2,3}\2)*\d{3})|(\d+))(?:([.,])(\d+))?$/);
  if (!found || (found[2] && found[2] === found[4]) || /(^|[^\p{L}])[.,]$/u.test(before)) return null;
  const wordsOf = (part) => part.match(/\p{L}*\$|\p{L}+|[^\s.,:/-]/gu) ?? [];
  const words = wordsOf(after);
  const factor = Object.hasOwn(factors, words[0]) ? factors[words.shift()] : 1;
  const codes = [...wordsOf(before), ...words].map((word) => (Object.hasOwn(spellings, word) ? spellings[word] : /\p{Sc}$/u.test(word) && word));
  if (codes.includes(false)) return null;
  let [whole, fraction] = [found[1] ?? found[3], found[5]];
  if (factor > 1 && !fraction && whole.split(".").length === 2) [whole, fraction] = whole.split(".");
  // An exponent multiplies with no rounding, so that 1.1k is not a little more than 1100.
  const amount = Number(`${whole.replace(/\D/g, "")}.${fraction ?? 0}e${Math.round(Math.log10(factor))}`);
  return { amount, currency: codes.find((code) => code !== "USD") ?? codes[0] ?? "" };
}

/** A price that names no currency is compared with any, as `--max-price` does. */
const comparable = (one, other) => !one || !other || one === other;

/** The products that no cheaper one equals or beats, from the cheapest up. */
function frontier(products) {
  let best = 0;
  const byPrice = [...products].sort((one, other) => one.amount - other.amount || other.score - one.score);
  return byPrice.filter((product) => product.score > best && (best = product.score));
}

function drawPrices(box, currency, priced, buys, onPick) {
  const amounts = priced.map((product) => product.amount);
  const logarithmic = Math.min(...amounts) > 0 && Math.max(...amounts) > 20 * Math.min(...amounts);
  const most = Math.max(20, ...priced.map(commentsOn));
  const at = (some) => some.map((product) => ({ x: product.amount, y: product.score, product }));
  const dots = (label, some, backgroundColor) => {
    const radii = some.map((product) => 3 + 9 * Math.sqrt(commentsOn(product) / most));
    return { label, data: at(some), backgroundColor, borderColor: colour("card"), pointRadius: radii, pointHoverRadius: radii.map((each) => each + 3), pointHitRadius: 8, clip: false };
  };
  const datasets = [
    dots("best buys", priced.filter((product) => buys.has(product)), colour("amber")),
    dots("other products", priced.filter((product) => !buys.has(product)), `${colour("blue")}80`),
    { label: "best for the money", data: at(frontier(priced)), showLine: true, stepped: true, borderColor: colour("faint"), backgroundColor: colour("faint"), borderWidth: 1, pointRadius: 0, pointHitRadius: 0, pointHoverRadius: 0 },
  ];
  const cut = (name) => {
    const [letters, most] = [[...name], Math.floor(box.clientWidth / 10)];
    return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : name;
  };
  const lines = ({ raw: { product: { name, price, score, counts } } }) => [
    isolated(cut(name)),
    `${isolated(price)}, score ${score.toFixed(3)}`,
    `${number(counts.positive)} positive, ${number(counts.negative)} negative`,
  ];
  const axis = `price${currency ? ` in ${currency}` : ", no currency given"}${logarithmic ? " (log scale)" : ""}`;
  // A logarithmic axis has too many ticks to label them all.
  const tick = (value) => (!logarithmic || /^[125]e/.test(value.toExponential()) ? compact(value) : null);
  const options = {
    interaction: { mode: "nearest", intersect: true },
    plugins: { tooltip: { filter: (item, index) => !index, callbacks: { title: () => [], label: lines } } },
    scales: {
      x: { type: logarithmic ? "logarithmic" : "linear", title: { display: true, text: axis }, ticks: { maxRotation: 0, callback: tick } },
      y: { min: 0, max: 1, title: { display: true, text: "score" }, ticks: { stepSize: 0.2 } },
    },
  };
  const pick = (set, index) => ({ label: "Read the comments", act: () => onPick(datasets[set].data[index].product) });
  draw(box, `Score against ${axis}`, { type: "scatter", data: { datasets }, options }, pick);
}

function showComments(root, product) {
  // A narrow <select> cuts the name and the price off.
  root.querySelector(".product").replaceChildren(...(product ? [bdi(product.name), product.price && " · ", bdi(product.price)] : []));
  for (const kind of root.querySelectorAll(".kind")) {
    const { sentiment } = kind.dataset;
    const [comments, count] = [product?.comments[sentiment] ?? [], product?.counts[sentiment] ?? 0];
    kind.querySelector(".note").textContent = (comments.length < count ? `${comments.length} of ` : "") + number(count);
    const list = kind.querySelector("ul");
    list.replaceChildren(...comments.map((text) => make("li", { dir: "auto" }, text)));
    list.scrollTop = 0;
    kind.hidden = !count;
  }
}

function buyRow(product, rank, onPick) {
  const counts = Object.entries(product.counts);
  const shares = counts.map(([sentiment, count]) => make("i", { className: sentiment, style: `flex: ${count}` }));
  return make(
    "tr", {},
    make("td", { className: "n" }, number(rank + 1)),
    make("td", {}, link(() => onPick(product), bdi(product.name))),
    make("td", { className: "price" }, bdi(product.price)),
    make("td", { className: "n" }, make("b", {}, product.score.toFixed(3))),
    ...counts.map(([, count]) => make("td", { className: "n wide" }, number(count))),
    make("td", { className: "wide" }, make("span", { className: "bar" }, ...shares)),
  );
}

sections.reviews = (root, data) => {
  const { products, prices, top } = data;
  const part = (selector) => root.querySelector(selector);
  const [price, currency, search, picker] = ["price", "currency", "search", "product"].map((name) => part(`[name=${name}]`));
  const keys = new Map(distinct(products.map(({ name, price }) => `${name} · ${price}`)).map((key, at) => [products[at], key]));
  const findProducts = finder(products.map(({ name, price }) => [name, price]), { withinNumbers: false });
  const showBuys = pager("buys", part(".buys tbody"), part(".more"), top, "product", (product) => buyRow(product, ranks.get(product), read));
  // The chosen products have the closest matches first, and `ranks` has their places by score.
  let [chosen, ranks, typedCurrency] = [[], new Map(), ""];

  function restoreProduct() {
    restore(picker, keys.get(chosen[0]));
    showComments(root, chosen[picker.selectedIndex]);
  }

  function read(product) {
    keep({ product: keys.get(product) });
    restoreProduct();
    part(".comments").focus();
    part(".comments").scrollIntoView();
  }

  /** The limit that is typed. The one that the page was made with is taken as floodmark read it. */
  const typed = () => (price.value === data.limit?.text ? data.limit : readPrice(price.value.trim(), data));

  function offerCurrency(code) {
    if (code && ![...currency.options].some((option) => option.value === code)) currency.add(new Option(code, code));
  }

  function showCharts() {
    const priced = chosen.filter((product) => product.amount !== null);
    const codes = Object.keys(prices).filter((code) => priced.some((product) => product.currency === code));
    const [charted, buys, boxes] = [codes.slice(0, data.most_charts), new Set([...ranks.keys()].slice(0, top)), part(".halves")];
    while (boxes.children.length < charted.length) boxes.append(make("div", { className: "chart" }));
    [...boxes.children].forEach((box, at) => (box.hidden = at >= charted.length));
    charted.forEach((code, at) => drawPrices(boxes.children[at], code, priced.filter((product) => product.currency === code), buys, read));
    const left = [
      [chosen.length - priced.length, "with no readable price"],
      [priced.filter((product) => !charted.includes(product.currency)).length, "in rarer currencies, which you can choose above"],
    ];
    part(".uncharted").textContent = left.flatMap(([count, why]) => (count ? [`Left out: ${plural(count, "product")} ${why}.`] : [])).join(" ");
  }

  function update() {
    restoreFilter();
    const [limit, wanted] = [typed(), currency.value];
    const byPrice = Boolean(limit || wanted);
    const affordable = (product) => product.amount !== null && comparable(product.currency, wanted) && product.amount <= (limit?.amount ?? Infinity);
    const places = findProducts(search.value).filter((place) => !byPrice || affordable(products[place]));
    chosen = places.map((place) => products[place]);
    ranks = new Map(places.sort((one, other) => one - other).map((place, rank) => [products[place], rank]));
    price.ariaInvalid = Boolean(price.value.trim() && !limit);
    part(".mistyped").hidden = price.ariaInvalid === "false";

    const unit = wanted ? ` ${wanted}` : Object.keys(prices).filter(Boolean).length > 1 ? " in any currency" : "";
    part(".buys-title").textContent = `Best buys${limit ? ` at up to ${number(limit.amount)}${unit}` : wanted && ` in ${wanted}`}`;
    showBuys(chosen);
    Object.assign(part(".no-buys"), { hidden: chosen.length > 0, textContent: "No product on this page matches." });
    const notCompared = data.all_products - sum(Object.entries(prices).map(([code, count]) => (comparable(code, wanted) ? count : 0)));
    part(".not-compared").textContent =
      byPrice && notCompared ? `Left out: ${plural(notCompared, "product")} with no readable price, or one in another currency.` : "";
    showCharts();
    picker.replaceChildren(...chosen.map((each) => new Option([each.name, each.price].filter(Boolean).map(isolated).join(" · "), keys.get(each))));
    restoreProduct();
  }

  /** A currency that is typed with the price is chosen for as long as it stands there, unless the reader picks another. */
  function restoreFilter() {
    restore(search);
    restore(price, data.limit?.text);
    const code = typed()?.currency ?? "";
    offerCurrency(code);
    restore(currency, code);
    currency.parentNode.hidden = !code && !currency.value && Object.keys(prices).length < 2;
    typedCurrency = code;
  }

  function filter(changes) {
    keep({ ...changes, buys: null, product: null });
    update();
  }

  Object.keys(prices).forEach(offerCurrency);
  price.oninput = () => filter({ price: price.value, ...((typed()?.currency ?? "") === typedCurrency ? {} : { currency: null }) });
  currency.onchange = () => filter({ currency: currency.value });
  search.oninput = () => filter({ search: search.value || null });
  picker.onchange = () => {
    keep({ product: picker.value });
    restoreProduct();
  };
  return update;
};
