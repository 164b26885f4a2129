// Tables whose columns sort by their headers.

import { h, refill } from "./dom.js";
import { count, table } from "./components.js";

const ROWS_AT_A_TIME = 100;
const collator = new Intl.Collator("en", { numeric: true });
// Each table's order, by its name, so that it survives a redraw.
const states = new Map();

/** A header that sorts. `direction` is "ascending", "descending" or, if it is not in use, null. */
export const sortHeader = (text, direction, onclick) =>
  h("th", { scope: "col", "aria-sort": direction }, h("button", { type: "button", class: "sort", onclick }, text));

/** The direction that a click on a header leads to. The third click restores the first order. */
export const nextDirection = (direction) => (direction ? (direction === "ascending" ? "descending" : null) : "ascending");

/**
 * A table with a row for each entry. A column is `[heading, cell, value]`, where `cell` and `value` are functions
 * of an entry. It sorts by `value`, or without one by the text that `cell` returns. Missing values come last.
 */
export function sortedTable(name, columns, entries) {
  if (!states.has(name)) states.set(name, { shown: ROWS_AT_A_TIME });
  const [root, state] = [h("div"), states.get(name)];
  const update = (changes) => draw(Object.assign(state, changes));

  function sorted({ by, direction }) {
    const [, cell, value = cell] = (direction && columns[by]) || [];
    if (!value) return entries;
    const sign = direction === "ascending" ? 1 : -1;
    const compare = (a, b) =>
      a == null || b == null ? (a == null) - (b == null) : sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
    return entries.toSorted((a, b) => compare(value(a), value(b)));
  }

  function header([heading], by) {
    const direction = by === state.by ? state.direction : null;
    return heading && sortHeader(heading, direction, () => update({ by, direction: nextDirection(direction) }));
  }

  function draw({ shown }) {
    const rows = sorted(state).slice(0, shown).map((entry) => columns.map(([, cell]) => cell(entry)));
    refill(root, table(columns.map(header), rows),
      entries.length > shown && h("button", { type: "button", onclick: () => update({ shown: 2 * shown }) },
        `Show more: ${count(shown)} of ${count(entries.length)}`));
  }

  draw(state);
  return root;
}
