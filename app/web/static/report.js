// The page of `amicus report`, drawn from the data in its own file.

import { fill, h } from "./dom.js";
import { agreementCards, overviewCards, slicesTable } from "./overview.js";
import { aside, card, count, describeRun, excerpt, title } from "./components.js";
import { blocksOf } from "./texts.js";
import { timeline } from "./timeline.js";
import { itemView, outcome } from "./verdict.js";

const { heading, overview, slices, agreement, unscored, scored } = JSON.parse(document.querySelector("#data").textContent);
const { kind } = heading.manifest;
const searched = new Map();

const wordsOf = (pieces) =>
  pieces.flatMap((piece) => [piece.kind === "image" ? "" : piece.text, ...wordsOf(piece.result?.pieces ?? [])]);
const textOf = (blocks) => blocks.flatMap((block) => wordsOf(block.pieces)).join("\n");

function entry(data) {
  const { id, layout, systems, verdict } = data;
  const authors = Object.values(systems).join(" against ");
  const body = h("div", { class: "stack" });
  const draw = () => body.firstChild ?? fill(body, itemView(data), timeline(data.events));
  const node = h("details", { class: "entry", ontoggle: draw },
    h("summary", {},
      h("strong", { class: "name", title: id }, id),
      kind !== "rank" && authors !== "" && h("span", { class: "badge name", title: authors }, authors),
      excerpt(textOf(kind === "score" ? layout.sides[0].blocks.slice(-1) : layout.sources).slice(0, 200)),
      h("span", { class: "muted said" }, verdict.error ?? outcome(verdict, systems, kind === "rank"))),
    body);
  searched.set(node, [id, ...Object.values(systems), textOf(blocksOf(layout))].join("\n").toLowerCase());
  return node;
}

const listed = (name, shown, total, which) =>
  shown.length > 0 && card(name, shown.length < total && aside(`The ${count(shown.length)} ${which} of ${count(total)}.`), shown.map(entry));

const search = h("input", {
  type: "search", placeholder: "Search ids, systems and texts", "aria-label": "Search",
  oninput: () => searched.forEach((text, node) => (node.hidden = !text.includes(search.value.toLowerCase()))),
});

document.title = `${heading.name} · Amicus`;
fill(document.querySelector("main"),
  title(heading.name, describeRun(heading)),
  h("div", { class: "stack" },
    overviewCards(heading, overview),
    slices.map((sliced) => card(`By ${sliced.field}`, slicesTable(heading, sliced))),
    agreementCards(heading, agreement),
    unscored.length + scored.length > 0 && h("div", { class: "row filters" }, search),
    listed("Items without a score", unscored, overview.summary.unscored, "first"),
    listed("Scored items", scored, overview.summary.scored, kind === "score" ? "lowest-scoring" : "first")));
