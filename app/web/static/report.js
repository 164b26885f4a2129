// The page of `amicus report`, drawn from the data in its own file.

import { fill, h } from "./dom.js";
import { agreementCards, overviewCards } from "./overview.js";
import { aside, card, count, describeRun, excerpt, title } from "./parts.js";
import { timeline } from "./timeline.js";
import { itemView, outcome } from "./verdict.js";

const { heading, overview, agreement, details } = JSON.parse(document.querySelector("#data").textContent);

function entry(data) {
  const body = h("div", { class: "stack" });
  const draw = () => body.firstChild ?? fill(body, itemView(data), timeline(data.events));
  return h("details", { class: "entry", ontoggle: draw },
    h("summary", {},
      h("strong", {}, data.item.id),
      excerpt(Object.values(data.outputs)[0].slice(0, 200)),
      h("span", { class: "muted" }, data.verdict.error ? "unscored" : outcome(data.verdict))),
    body);
}

const entries = details.map(entry);
const searched = details.map(({ item, texts, outputs }) =>
  [item.id, item.system, Object.values(texts), Object.values(outputs)].flat(2).join("\n").toLowerCase());
const search = h("input", {
  type: "search", placeholder: "Search ids and texts", "aria-label": "Search",
  oninput: () => entries.forEach((node, index) => (node.hidden = !searched[index].includes(search.value.toLowerCase()))),
});
const which = heading.manifest.kind === "score" ? "lowest-scoring" : "first";

document.title = `${heading.name} · Amicus`;
fill(document.querySelector("main"),
  title(heading.name, describeRun(heading)),
  h("div", { class: "stack" },
    overviewCards(heading, overview),
    agreementCards(heading, agreement),
    entries.length > 0 && card("Items",
      entries.length < heading.items && aside(`The ${count(entries.length)} ${which} of ${count(heading.items)}.`),
      h("div", { class: "row filters" }, search),
      entries)));
