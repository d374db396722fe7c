// What every section builds on. Users' text reaches the document only as text nodes, and the charts are canvases.
"use strict";

const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 15 });
const plural = (count, noun, nouns = `${noun}s`) => `${number(count)} ${count === 1 ? noun : nouns}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** An element. Strings among its children become text nodes. */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const bdi = (text) => make("bdi", {}, text);
const link = (onclick, ...children) => make("button", { type: "button", className: "link", onclick }, ...children);

/**
 * A function that shows a list in `parent`, `step` items at first. `footer` gets the count and a button for more.
 * How many are shown after that is the choice called `name`.
 */
function pager(name, parent, footer, step, noun, render) {
  let [items, shown] = [[], 0];
  const [note, button] = [make("span", { className: "note", role: "status" }), make("button", { type: "button" }, "Show more")];
  footer.append(button, note);
  function extend(count) {
    items.slice(shown, shown + count).forEach((item) => parent.append(render(item)));
    shown = parent.children.length;
    button.hidden = shown === items.length;
    note.textContent = `${button.hidden ? "" : `${number(shown)} of `}${plural(items.length, noun)}`;
  }
  button.onclick = () => {
    const first = shown;
    extend(Math.max(step, shown));
    keep({ [name]: shown });
    // The keyboard goes on from the first new item, since the button may now be gone.
    Object.assign(parent.children[first], { tabIndex: -1 }).focus();
  };
  return (all) => {
    [items, shown] = [all, 0];
    parent.replaceChildren();
    extend(Math.max(step, Number(choices.get(name)) || 0));
  };
}

function tellAges() {
  const words = new Intl.RelativeTimeFormat("en");
  for (const time of document.querySelectorAll("time[data-ms]")) {
    const minutes = (time.dataset.ms - Date.now()) / 60000;
    const [unit, length] = [["day", 1440], ["hour", 60]].find((each) => Math.abs(minutes) >= 2 * each[1]) ?? ["minute", 1];
    const age = Math.abs(minutes) < 1 ? "just now" : words.format(Math.trunc(minutes / length), unit);
    (time.querySelector(".ago") ?? time.appendChild(make("span", { className: "ago" }))).textContent = ` (${age})`;
  }
}

/** A phone shows no scroll bar, so a line above a table says when it is too wide. */
function tellIfWide(box) {
  const sign = make("p", { className: "note sideways", hidden: true }, "Scroll sideways for more columns →");
  box.before(sign);
  const observer = new ResizeObserver(() => requestAnimationFrame(() => (sign.hidden = box.scrollWidth <= box.clientWidth)));
  [box, box.firstElementChild].forEach((each) => observer.observe(each));
}

/** Which <details> of a view are open is a choice too. */
function restoreDetails(view) {
  const [all, opened] = [[...view.querySelectorAll("details")], choices.get("open")?.split("-") ?? []];
  all.forEach((details, at) => {
    details.open = opened.includes(String(at));
    details.ontoggle = () => view.hidden || keep({ open: [...all.keys()].filter((each) => all[each].open).join("-") || null });
  });
}

/**
 * By name, the functions that set a section up. Each takes the <section> and its data, and returns one that sets the
 * section's controls to the choices and draws it.
 */
const sections = {};
const drawers = new Map();
let openView;

async function setUp(data) {
  const bytes = Uint8Array.from(atob(data.textContent), (letter) => letter.charCodeAt(0));
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return sections[data.dataset.section](data.closest("section"), await new Response(json).json());
}

/** Draw the sections in view. Those of other pipelines cost nothing until they are opened. */
async function drawView() {
  const view = openView;
  document.body.classList.remove("drawn");
  const ready = await Promise.all([...view.querySelectorAll("script[data-section]")].map((data) => {
    if (!drawers.has(data)) drawers.set(data, setUp(data));
    return drawers.get(data);
  }));
  if (view !== openView) return;
  ready.forEach((drawSection) => drawSection());
  document.body.classList.add("drawn");
}

/** Show the overview or the pipeline that the address names, with its choices. */
async function followAddress() {
  const [views, earlier] = [[...document.querySelector("main").children], choices];
  readAddress();
  const target = document.getElementById(anchor);
  const view = views.find((each) => each.contains(target)) ?? views[0];
  const isPartOfView = target && target !== view && !String(choices);
  // A link to another part of the same view changes no choice.
  if (isPartOfView && view === openView) keep(Object.fromEntries(earlier));
  const wasHidden = view.hidden;
  openView = view;
  document.querySelector("main").classList.remove("several");
  views.forEach((each) => (each.hidden = each !== view));
  // The browser can neither scroll to what is hidden, nor give it the keyboard.
  if (wasHidden) (target ?? view).focus({ preventScroll: true });
  if (wasHidden && !String(choices)) scrollTo(0, 0);
  restoreDetails(view);
  await drawView();
  if (isPartOfView) target.scrollIntoView();
}

tellAges();
setInterval(tellAges, 60000);
document.querySelectorAll(".scroll").forEach(tellIfWide);
addEventListener("DOMContentLoaded", followAddress);
addEventListener("hashchange", followAddress);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => openView && drawView());
