// The contacts of everyone or of one person, in the chosen months: by day, and by pair with a heat map.

const MOST_MATCHES = 8;
const MOST_DAY_COLUMNS = 250;
const FINGER = 8; // A tap may miss its cell by this many pixels.
const monthName = (month) => new Date(`${month}-01`).toLocaleDateString("en", { month: "long", year: "numeric", timeZone: "UTC" });
const dayName = (day) => `${new Date(day).toLocaleDateString("en", { weekday: "long", timeZone: "UTC" })} ${day}`;

/** Call `visit` with the day's place and the count, for each count of a series that lies in the chosen days. */
function eachCount(series, { from, to }, visit) {
  for (let at = 0, day = 0; at < series.length; at += 2) {
    day += series[at];
    if (day >= from && day < to) visit(day, series[at + 1]);
  }
}

/** The pairs of a choice, the busiest first, and its contacts by day. Those are null if the page lacks them. */
function contactsOf({ totals, directory: { people, links } }, choice) {
  const everyone = choice.person === null;
  const rest = everyone ? [] : people[choice.person][2];
  const byDay = everyone ? totals.slice(choice.from, choice.to) : Array(choice.to - choice.from).fill(0);
  const pairs = [];
  for (const [source, target, series] of links) {
    if (!everyone && source !== choice.person && target !== choice.person) continue;
    let total = 0;
    eachCount(series, choice, (day, count) => {
      total += count;
      if (!everyone) byDay[day - choice.from] += count;
    });
    if (total) pairs.push({ source, target, series, total });
  }
  eachCount(rest ?? [], choice, (day, count) => (byDay[day - choice.from] += count));
  return { pairs: pairs.sort((one, other) => other.total - one.total), byDay: rest && byDay };
}

/** The columns of the chart and the heat map: one for each day, or for each month if the days are too many. */
function columnsOf(days) {
  const unit = days.length > MOST_DAY_COLUMNS ? "month" : "day";
  const labels = [];
  const places = days.map((day) => {
    const label = unit === "day" ? day : day.slice(0, 7);
    return (labels.at(-1) === label ? labels.length : labels.push(label)) - 1;
  });
  return { unit, labels, places, titles: labels.map(unit === "day" ? dayName : monthName) };
}

function cellsOf({ series }, choice, { labels, places }) {
  const cells = labels.map(() => 0);
  eachCount(series, choice, (day, count) => (cells[places[day - choice.from]] += count));
  return cells;
}

/** A row of the heat map, and a line for the cell that is tapped. Its colour follows the square root, so that one burst does not bleach every other cell. */
function strip(cells, most, titles) {
  const canvas = make("canvas", { width: cells.length, height: 1, ariaHidden: "true" });
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: colour("blue") });
  cells.forEach((count, at) => {
    pen.globalAlpha = count && 0.12 + 0.88 * Math.sqrt(count / most);
    pen.fillRect(at, 0, 1, 1);
  });
  const cellAt = (x) => Math.min(cells.length - 1, Math.floor((Math.max(0, x) / canvas.clientWidth) * cells.length));
  const told = (at) => `${titles[at]}: ${number(cells[at])}`;
  const reading = make("p", { className: "reading", role: "status" });
  canvas.onpointermove = ({ offsetX }) => (canvas.title = told(cellAt(offsetX)));
  canvas.onclick = ({ offsetX }) => {
    const reach = canvas.clientWidth / cells.length < FINGER ? FINGER : 0;
    const near = Array.from({ length: reach + 1 }, (_, pixels) => [cellAt(offsetX - pixels), cellAt(offsetX + pixels)]).flat();
    reading.textContent = told(near.find((at) => cells[at]) ?? near[0]);
  };
  return [canvas, reading];
}

/** What the page had no room for, in a choice with these contacts by day and these pairs. */
function lacking({ directory }, { byDay, pairs }) {
  const left = byDay && sum(byDay) - sum(pairs.map((pair) => pair.total));
  if (left === 0) return "";
  const room = `The page has room for ${number(directory.links.length)} of ${plural(directory.all_pairs, "pair")}, the busiest of each month and person.`;
  return `Left out: ${byDay ? `pairs with ${number(left)} of these contacts` : "some of this person's pairs"}. ${room}`;
}

sections.interactions = (root, data) => {
  const { days, top, arrow, directory: { people } } = data;
  const part = (selector) => root.querySelector(selector);
  const [search, month, through] = ["search", "month", "through"].map((name) => part(`[name=${name}]`));
  const months = [...new Set(days.map((day) => day.slice(0, 7)))];
  const names = distinct(people.map(([name]) => name));
  const findPeople = finder(people.map(([name]) => [name]));
  const choice = { person: null, from: 0, to: days.length };
  let columns, most;

  const nameOf = (place) => (place === choice.person ? bdi(people[place][0]) : link(() => choosePerson(place), bdi(people[place][0])));
  const showPairs = pager("pairs", part(".pairs"), part(".more-pairs"), top, "pair", (pair) =>
    make(
      "li", { className: "pair" },
      make("span", {}, nameOf(pair.source), ` ${arrow} `, nameOf(pair.target)),
      make("b", { className: "n" }, number(pair.total)),
      ...strip(cellsOf(pair, choice, columns), most, columns.titles),
    ),
  );
  const showDays = pager("days", part(".by-day tbody"), part(".by-day .more"), 31, "day", ([day, count]) =>
    make("tr", {}, make("td", {}, dayName(day)), make("td", { className: "n" }, number(count))),
  );

  function showPeople() {
    const found = findPeople(search.value);
    const shown = found.slice(0, MOST_MATCHES);
    if (choice.person !== null && !shown.includes(choice.person) && !search.value) shown.unshift(choice.person);
    const button = (place, ...label) =>
      make("button", { type: "button", ariaPressed: place === choice.person, onclick: () => choosePerson(place) }, ...label);
    part(".people").replaceChildren(
      button(null, "Everyone"),
      ...shown.map((place) => button(place, bdi(people[place][0]), " ", make("span", { className: "note" }, `(${number(people[place][1])})`))),
    );
    const all = search.value ? plural(found.length, "name matches", "names match") : `${plural(found.length, "person", "people")}, the busiest first`;
    part(".matches").textContent = found.length ? `${all}.${search.value ? " Enter chooses the first." : ""}` : "No name on this page matches.";
  }

  function choose(changes) {
    keep({ ...changes, pairs: null, days: null });
    update();
  }

  function choosePerson(place) {
    const typing = document.activeElement === search;
    choose({ person: names[place] ?? null, ...(typing ? {} : { search: null }) });
    // The button that was pressed has been replaced, so the keyboard goes on from the person's own.
    if (!typing) part(".people [aria-pressed=true]").focus();
  }

  function restoreChoice() {
    restore(search);
    restore(month);
    const later = months.filter((each) => month.value && each > month.value);
    through.replaceChildren(new Option(month.value ? "Only that month" : "—", ""), ...later.map((each) => new Option(monthName(each), each)));
    restore(through);
    through.disabled = !later.length;
    const person = names.indexOf(choices.get("person"));
    choice.person = person < 0 ? null : person;
  }

  function showContacts({ byDay }, chosenDays) {
    part(".chart").hidden = part(".by-day").hidden = !byDay;
    if (!byDay) {
      part(".totals").textContent = `${plural(people[choice.person][1], "contact")} in all months. The page has no room for this person's days.`;
      return;
    }
    const active = chosenDays.map((day, at) => [day, byDay[at]]).filter(([, count]) => count);
    const skips = Date.parse(chosenDays.at(-1)) - Date.parse(chosenDays[0]) >= chosenDays.length * 86400000;
    part(".totals").textContent = [
      `${plural(sum(byDay), "contact")} on ${plural(active.length, "day")}. A bar is a ${columns.unit}.`,
      ...(skips ? ["Months in which nobody has a contact are skipped."] : []),
    ].join(" ");
    const values = columns.labels.map(() => 0);
    byDay.forEach((count, at) => (values[columns.places[at]] += count));
    const pick = (at) => {
      const picked = columns.labels[at].slice(0, 7);
      return { label: `Show ${monthName(picked)}`, act: () => choose({ month: picked, through: null }) };
    };
    const isOneMonth = month.value && !through.value;
    drawBars(part(".chart"), `Contacts by ${columns.unit}`, columns.labels, [{ name: "Contacts", values, tone: "blue" }], { titles: columns.titles, pick: isOneMonth ? undefined : pick });
    showDays(active);
  }

  function update() {
    restoreChoice();
    showPeople();
    const [first, last] = month.value ? [month.value, through.value || month.value] : [months[0], months.at(-1)];
    choice.from = days.findIndex((day) => day.startsWith(first));
    choice.to = days.findLastIndex((day) => day.startsWith(last)) + 1;
    const [found, chosenDays] = [contactsOf(data, choice), days.slice(choice.from, choice.to)];
    columns = columnsOf(chosenDays);
    most = found.pairs.reduce((peak, pair) => Math.max(peak, ...cellsOf(pair, choice, columns)), 1);
    const who = choice.person === null ? "Everyone" : bdi(people[choice.person][0]);
    part(".chosen").replaceChildren(who, `, ${monthName(first)}${first === last ? "" : ` to ${monthName(last)}`}`);
    showContacts(found, chosenDays);
    part(".pairs-title").replaceChildren(...(choice.person === null ? ["The busiest pairs"] : ["The contacts of ", who.cloneNode(true)]));
    part(".lacking").textContent = lacking(data, found);
    part(".scale").textContent = `A cell is a ${columns.unit}, and the strongest colour is ${plural(most, "contact")}.`;
    part(".axis").replaceChildren(make("p", {}, ...[0, -1].map((at) => make("span", {}, columns.labels.at(at)))));
    part(".scale").hidden = part(".axis").hidden = !found.pairs.length;
    showPairs(found.pairs);
  }

  month.append(...months.map((each) => new Option(monthName(each), each)));
  month.onchange = () => choose({ month: month.value || null, through: month.value && through.value > month.value ? through.value : null });
  through.onchange = () => choose({ through: through.value || null });
  search.oninput = () => {
    keep({ search: search.value || null });
    showPeople();
  };
  search.onkeydown = ({ key }) => {
    if (key === "Enter") choosePerson(search.value ? (findPeople(search.value)[0] ?? choice.person) : null);
  };
  return update;
};
