// The reader's choices, which are kept in the address: #pipeline-NAME?search=ann&month=2014-02.
// They follow the # so that no web server sees them, and are names so that they also fit tomorrow's page.
"use strict";

let [anchor, choices] = ["", new URLSearchParams()];
let retry;

function readAddress() {
  clearTimeout(retry);
  const [, before, after] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  [anchor, choices] = [before, new URLSearchParams(after)];
}

/** Record choices by name. A value of null takes one back. */
function keep(changes) {
  for (const [name, value] of Object.entries(changes)) value === null ? choices.delete(name) : choices.set(name, value);
  const address = new URL(`#${anchor}${String(choices) && `?${choices}`}`, location.href).href;
  clearTimeout(retry);
  try {
    history.replaceState(null, "", address);
  } catch {
    // After many changes in a few seconds, some browsers throw and others do nothing.
  }
  if (location.href !== address) retry = setTimeout(keep, 1000, {});
}

/** Set a control to the choice of its name. It gets `usual` if there is none, or if it does not offer that one. */
function restore(control, usual = "") {
  const value = choices.get(control.name) ?? usual;
  // Setting even the same text would disturb someone who is typing.
  if (control.value !== value) control.value = value;
  if (control.selectedIndex < 0) control.value = usual;
}

/** Names by which the address can tell items apart. Two long names may have been cut to the same text. */
function distinct(names) {
  const seen = new Map();
  return names.map((name) => {
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return seen.get(name) > 1 ? `${name}\t${seen.get(name)}` : name;
  });
}
