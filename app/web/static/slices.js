// A run's figures for each value of a field.

import { fill, get, h, problem, refill } from "./dom.js";
import { slicesTable } from "./overview.js";
import { aside, card, runApi } from "./components.js";
import { address } from "./navigation.js";

// Slicing reads every item in full, so a long run is sliced only on request.
const MOST_UNASKED = 5000;

/** `filter` changes the list's filter, and `narrow` also goes to the list. */
export function slicesCard(heading, filter, narrow) {
  const [offered, body] = [h("span", { class: "row" }), h("div")];
  let fields = [], drawing;
  const chosen = () => address().get("by") ?? (heading.items <= MOST_UNASKED ? fields[0] : null);

  function choose(by) {
    filter({ by, value: "" });
    drawing = draw();
  }

  async function draw(by = chosen()) {
    refill(offered, fields.map((name) =>
      h("button", { type: "button", "aria-pressed": name === by, onclick: () => choose(name) }, name)));
    if (!by) return fill(body, aside("Choose a field of your rows, to see the figures for each of its values."));
    body.ariaBusy = true;
    const sliced = await get(`${runApi(heading.name)}/slices?${new URLSearchParams({ by })}`).catch((error) => error);
    if (by !== chosen()) return;
    body.ariaBusy = false;
    const pick = (value) => narrow({ by, value: JSON.stringify(value) });
    refill(body, sliced instanceof Error ? problem(sliced) : slicesTable(heading, sliced, pick));
  }

  const other = h("input", { placeholder: "Name a field", "aria-label": "Slice by", onchange: () => choose(other.value.trim()) });
  const root = card("Slices", h("div", { class: "row filters" }, offered, other), body);
  root.hidden = true;

  function refresh(found) {
    [fields, root.hidden] = [found, false];
    return (drawing = draw());
  }

  return { root, refresh, drawn: () => drawing };
}
