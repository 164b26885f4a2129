// Shows an item's input, context and output: texts, turns, and steps with their tool calls.

import { fill, h } from "./dom.js";
import { markedText, webLink } from "./highlights.js";
import { badge, sideName } from "./components.js";

let prefersRaw = false;

/** A card that `draw(raw)` fills. With any Markdown in `blocks`, it has a switch to the raw text. */
export function textsCard(blocks, draw) {
  const body = h("div", { class: "stack" }, draw(prefersRaw));
  const toggle = h("input", {
    type: "checkbox",
    checked: prefersRaw,
    onchange: () => fill(body, draw((prefersRaw = toggle.checked))),
  });
  const hasMarkdown = blocks.some((block) => block.pieces.some((piece) => piece.markdown));
  return h("section", { class: "card texts" },
    hasMarkdown && h("label", { class: "raw small muted" }, toggle, "Raw text"),
    body,
    h("div", { class: "choice", role: "note" }));
}

export const blocksOf = ({ sources, sides }) => [...sources, ...sides.flatMap((side) => side.blocks)];

/** `after(name)` gives what follows the last block of a turn or passage. */
export function itemTexts({ layout, verdict, systems = {} }, after = () => null) {
  const blocks = blocksOf(layout);
  const wrong = verdict?.first_wrong_step?.step;
  const last = new Map(blocks.map((block) => [block.part, block]));
  const first = new Map(blocks.toReversed().map((block) => [block.part, block]));
  const unplaced = Object.keys(verdict?.parts ?? {}).filter((name) => !last.has(name));
  return textsCard(blocks, (raw) => {
    const inPart = (block) => [
      last.has("turn 2") && block.part.startsWith("turn") && first.get(block.part) === block && h("div", { class: "divider" }, block.part),
      blockView(block, raw, wrong),
      block.part && last.get(block.part) === block && after(block.part),
    ];
    const side = ({ name, blocks: own }) => {
      const title = `Output ${sideName(name, systems)}`;
      const isPlain = own.length === 1 && own[0].title === "Output";
      return h("div", { class: "stack" },
        isPlain ? blockView({ ...own[0], title }, raw) : [h("h3", {}, title), own.map((block) => blockView(block, raw))]);
    };
    const [{ name, blocks: written }] = layout.sides;
    return [
      layout.sources.map(inPart),
      name ? h("div", { class: "grid" }, layout.sides.map(side)) : written.map(inPart),
      unplaced.map(after),
    ];
  });
}

/** `wrong` is the number of the first wrong step. */
export function blockView({ title, pieces, role, step, is_output: isOutput }, raw, wrong) {
  const flag = (number) => number != null && number === wrong && [" ", badge("first wrong step", "bad")];
  const kindOf = (number, kind) => ({ class: flag(number) ? `${kind} wrong` : kind, "data-step": number });

  function piece(it) {
    const text = () => markedText(it, raw);
    switch (it.kind) {
      case "image": return picture(it.text);
      case "data": return h("div", { class: "code" }, text());
      case "thinking": return h("details", {}, h("summary", { class: "muted small" }, "Thinking"), text());
      case "refusal": return h("div", {}, badge("refusal", "warn"), text());
      case "call": return h("div", { class: "call" }, h("div", { class: "code" }, text()), result(it.result));
      case "result": return h("div", { class: "call" }, h("h3", {}, `${it.text || "A tool"}, with no call`), result(it.result));
      default: return it.text ? text() : h("p", { class: "muted" }, "(empty)");
    }
  }

  const result = (it) =>
    it
      ? h("div", kindOf(it.step, "result"),
          h("h3", {}, it.step ? `Result, step ${it.step}` : "Result", it.error && [" ", badge("error", "bad")], flag(it.step)),
          it.pieces.length ? it.pieces.map(piece) : h("p", { class: "muted" }, "(empty)"))
      : h("div", { class: "result muted small" }, "No result was recorded.");

  const heading = step ? `Step ${step} · ${title}` : title;
  if (role === "tools" || role === "system") {
    return h("details", { class: "block" }, h("summary", { class: "muted small" }, heading), pieces.map(piece));
  }
  return h("div", kindOf(step, `block${isOutput ? " written" : ""}${role === "user" ? " user" : ""}`),
    h("h3", {}, heading, flag(step)), pieces.map(piece));
}

/** Shows only images that are embedded in the item. Fetching a URL would tell its host what is being read. */
const picture = (url) =>
  url.startsWith("data:image/")
    ? h("img", { src: url, alt: "An image in the message" })
    : h("p", { class: "muted small" }, "Image, not loaded: ", webLink(url, url.slice(0, 200)));
