// A job's table, which can be sorted and searched, and its chart over time.

const ROWS_AT_FIRST = 25;
const ALL_ROWS = "floodmark query 'from result'";
const compare = (one, other) => (one < other ? -1 : one > other ? 1 : 0);

/** What a cell is sorted by: two values, of which the second settles ties. It is null for NULL and NaN. */
function sortKey(text, isNumber) {
  if (text === null || (isNumber && text === "nan")) return null;
  if (!isNumber) return [text.toLowerCase(), text];
  // Long numbers may round to the same float. Those of one column have equally many decimal places.
  const exact = text.length > 15 && /^-?[\d.]+$/.test(text) ? BigInt(text.replace(".", "")) : 0;
  return [Number(text.replace("inf", "Infinity")), exact];
}

/** The places of rows, in the order of a column. NULL is last either way. */
function sorted(places, rows, at, isNumber, descending) {
  const keyed = places.map((place) => ({ place, key: sortKey(rows[place][at], isNumber) }));
  const order = (one, other) => (one && other ? (descending ? -1 : 1) * (compare(one[0], other[0]) || compare(one[1], other[1])) : !one - !other);
  return keyed.sort((one, other) => order(one.key, other.key)).map(({ place }) => place);
}

/** The start of a shell command that makes the same search in the whole table, or in one column of it. */
function queryFor(search, column) {
  // DuckDB writes an offset of whole hours as +09.
  const words = searchWords(search).map((word) => word.replace(/([+-]\d\d):0*$/, "$1"));
  if (!words.length) return ALL_ROWS;
  const literal = (text) => `'${text.normalize("NFC").replaceAll("'", "''")}'`;
  const text = Object.entries(PLAIN)
    .filter(([, plain]) => words.some((word) => word.includes(plain)))
    .reduce((inner, pair) => `${inner}.replace(${pair.map(literal).join(", ")})`, `concat_ws(' ', ${column?.sql ?? "*columns(*)"}).lower().strip_accents()`);
  const sql = `from result where ${words.map((word) => `${text}.contains(${literal(word)})`).join(" and ")}`;
  // Within double quotes, no backslash keeps a shell from taking ! for its history.
  return `floodmark query "${sql.replace(/["$`\\]/g, "\\$&").replaceAll("!", `"'!'"`)}"`;
}

function offerRows(root, { columns, rows, rows_read: rowsRead, read_all: readAll }) {
  const [search, within] = ["search", "in"].map((name) => root.querySelector(`[name=${name}]`));
  const [heads, names] = [[...root.querySelectorAll("th")], distinct(columns.map((column) => column.name))];
  const [count, command] = [root.querySelector(".count"), root.querySelector(".rest code")];
  const wholeCommand = command?.textContent;
  const cell = (text, at) => make("td", { className: `${columns[at].is_number ? "n" : ""} ${text === null ? "null" : ""}` }, bdi(text ?? ""));
  const cut = readAll && rows.length === rowsRead ? "" : ` on this page, which holds ${number(rows.length)} of ${readAll ? "" : "more than "}${number(rowsRead)}`;
  const show = pager("rows", root.querySelector("tbody"), root.querySelector(".more"), ROWS_AT_FIRST, "row", (place) => make("tr", {}, ...rows[place].map(cell)));
  const finders = new Map();

  function update() {
    restore(search);
    restore(within);
    const [only, by] = [names.indexOf(within.value), names.indexOf(choices.get("sort"))];
    const descending = choices.get("order") === "descending";
    if (!finders.has(only)) finders.set(only, finder(only < 0 ? rows : rows.map((row) => [row[only]])));
    const found = finders.get(only)(search.value);
    heads.forEach((head, at) => (head.ariaSort = at !== by ? null : descending ? "descending" : "ascending"));
    show(by < 0 ? found : sorted(found, rows, by, columns[by].is_number, descending));
    count.textContent = search.value.trim() && `${plural(found.length, "row matches", "rows match")}${cut}.`;
    if (command) command.textContent = wholeCommand.replace(ALL_ROWS, () => queryFor(search.value, columns[only]));
  }

  function choose(changes) {
    keep({ ...changes, rows: null });
    update();
  }

  /** Numbers start with the greatest, and all else with the least. */
  function sortBy(at) {
    const descending = heads[at].ariaSort ? heads[at].ariaSort === "ascending" : columns[at].is_number;
    choose({ sort: names[at], order: descending ? "descending" : null });
  }

  heads.forEach((head, at) => head.append(link(() => sortBy(at), head.firstChild)));
  within.append(...columns.map(({ name }, at) => new Option(name, names[at])));
  search.oninput = () => choose({ search: search.value || null });
  within.onchange = () => choose({ in: within.value || null });
  return update;
}

function offerChart(root, { column, step, measures, bars }, addsRows) {
  const [measure, figure] = ["measure", "figure"].map((name) => root.querySelector(`[name=${name}]`));
  const names = distinct(measures.map(({ name }) => name));
  const single = bars.every((bar) => bar.rows <= 1);
  // Rows that are kept as they came are events, so their number says the most.
  const usual = addsRows && !single ? "" : (names[Math.max(0, measures.findIndex(({ figures }) => figures.includes("sum")))] ?? "");

  function update() {
    restore(measure, usual);
    const at = names.indexOf(measure.value);
    const offered = measures[at]?.figures ?? [];
    figure.replaceChildren(...offered.map((each) => new Option(each, each)));
    restore(figure, offered[0]);
    figure.parentNode.hidden = single || at < 0;
    const name = at < 0 ? "Rows" : single ? measures[at].name : `The ${figure.value} of ${measures[at].name}`;
    const values = bars.map(({ rows, figures: { [at]: found } }) => {
      if (at < 0) return rows;
      return found?.count ? (figure.value === "average" ? found.sum / found.count : found[figure.value]) : null;
    });
    const title = `${name} for each ${step}${column === step ? "" : ` of ${column}`}`;
    root.querySelector(".chart-title").textContent = title;
    const whole = values.every((value) => Number.isInteger(value ?? 0));
    drawBars(root.querySelector(".chart"), title, bars.map((bar) => bar.label), [{ name, values, tone: "blue" }], { whole });
  }

  measure.prepend(...measures.map(({ name }, at) => new Option(name, names[at])));
  measure.onchange = figure.onchange = ({ target }) => {
    keep({ figure: null, [target.name]: target.value });
    update();
  };
  return update;
}

sections.table = (root, table) => {
  const updates = [offerRows(root, table), ...(table.chart ? [offerChart(root, table.chart, table.adds_rows)] : [])];
  return () => updates.forEach((update) => update());
};
