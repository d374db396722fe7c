// How a search compares text, and which matches come first.
"use strict";

/** The letters that Unicode does not take apart into a plain letter and an accent. */
const PLAIN = { ł: "l", ø: "o", đ: "d", ð: "d", ı: "i", ħ: "h", ß: "ss", æ: "ae", œ: "oe", þ: "th", ς: "σ", "’": "'" };
const NOT_PLAIN = new RegExp(`[${Object.keys(PLAIN).join("")}]`, "g");

/** Text as a search compares it, without case and accents. */
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(NOT_PLAIN, (letter) => PLAIN[letter]);
const searchWords = (search) => folded(search).split(/[\s\p{Cc}]+/u).filter(Boolean);

/**
 * A function that searches items, each of which is a list of fields. It gives the places of those that have every word,
 * with the closest matches first. Unless `withinNumbers` is set, 6 does not match 16.
 */
function finder(items, { withinNumbers = true } = {}) {
  let texts;
  return (search) => {
    const words = searchWords(search);
    if (!words.length) return [...items.keys()];
    texts ??= items.map((fields) => folded(`\n${fields.join("\n")}\n`));
    const patterns = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
    const has = (some, before, after) => {
      const all = some.map((pattern) => new RegExp(before + pattern + after, "u"));
      return (place) => all.every((each) => each.test(texts[place]));
    };
    const [typed, phrase, start, end] = [search.trim(), [patterns.join(" +")], "(?<![\\p{L}\\p{N}])", "(?![\\p{L}\\p{N}])"];
    const closestFirst = [
      (place) => items[place].includes(typed),
      has(phrase, "\n", "\n"),
      has(phrase, start, end),
      has(patterns, start, end),
      has(patterns, start, ""),
      has(patterns, withinNumbers ? "" : "(?!(?<=\\d)\\d)", ""),
    ];
    const found = closestFirst.map(() => []);
    texts.forEach((text, place) => {
      if (words.every((word) => text.includes(word))) found[closestFirst.findIndex((fits) => fits(place))]?.push(place);
    });
    return found.flat();
  };
}
