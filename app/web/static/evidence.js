// Shows the tools' evidence, and lets the user select a finding.

import { fill, h } from "./dom.js";
import { keysOf } from "./highlights.js";
import { badge, card, number } from "./components.js";

const detail = ([name, value]) => `${name} ${Number.isInteger(value) ? value : number(value)}`;
const kindOf = ({ fault, doubt }) => (fault ? badge("fault", "bad") : doubt ? badge("doubt", "warn") : badge("fine", "good"));
const quote = (text) => text && h("div", { class: "muted small excerpt" }, `“${text}”`);

export const evidenceCard = (evidence) => evidence.length > 0 && card("Evidence", evidenceList(evidence, ""));

/** Lists evidence. `part` names the turn or passage that it is about, as the findings' keys do. */
export function evidenceList(evidence, part) {
  const finding = (found, key) =>
    h("button", { class: "finding", type: "button", "data-keys": JSON.stringify([key]) },
      kindOf(found), " ", found.note, quote(found.text),
      found.passage && h("div", { class: "compared small" }, `Compared with “${found.passage.text}”`));

  function result({ tool, side, value, note, details, findings, arguments: { code, ...asked } }, index) {
    const ran = typeof code === "string";
    const given = Object.entries(ran || code == null ? asked : { code, ...asked });
    return h("div", {},
      h("div", { class: "spread" }, h("strong", {}, tool, side && ` on ${side}`), value != null && number(value)),
      given.map(([name, it]) => h("div", { class: "small asked" }, `${name}: ${typeof it === "string" ? it : JSON.stringify(it)}`)),
      ran && [h("h3", {}, "The code that the judge ran"), h("pre", {}, code), h("h3", {}, "What came of it"), h("pre", {}, note)],
      h("div", { class: "muted small asked" }, [!ran && note, ...Object.entries(details).map(detail)].filter(Boolean).join(" · ")),
      findings.map((found, place) => finding(found, `${part}/${index}.${place}`)));
  }
  return h("div", { class: "stack" }, evidence.map(result));
}

/** Within `root`, selecting a finding or its highlight emphasises its text and passage, and scrolls to them. */
export function withFindingSelection(root) {
  function choose({ target, type }) {
    const picked = target.closest("[data-keys]");
    // Tabbing through the findings must not scroll them away.
    if (!picked || (type === "focusin" && !picked.matches("mark"))) return;
    const [key] = keysOf(picked);
    for (const node of root.querySelectorAll("[data-keys]")) node.classList.toggle("chosen", keysOf(node).includes(key));
    const marks = [...root.querySelectorAll("mark.chosen")];
    for (const box of new Set(marks.map((mark) => mark.closest(".text")))) {
      for (let fold = box; (fold = fold.parentElement.closest("details")); ) fold.open = true;
      const away = box.querySelector(".chosen").getBoundingClientRect().top - box.getBoundingClientRect().top;
      if (!box.contains(picked)) box.scrollTop += away - box.clientHeight / 3;
    }
    // The finding may be far from the highlighted text, so it is repeated beside that text.
    const found = marks.length > 0 && root.querySelector(".finding.chosen");
    fill(root.querySelector(".choice"), found && [...found.cloneNode(true).childNodes]);
    const own = marks.find((mark) => JSON.parse(mark.dataset.own).includes(key)) ?? marks[0];
    if (picked.matches("mark") || !own) return;
    own.scrollIntoView({ block: "center" });
    // Its passage comes into view too, if there is room for both.
    const apart = (marks.find((mark) => mark.matches(".passage")) ?? own).getBoundingClientRect().top - own.getBoundingClientRect().top;
    if (Math.abs(apart) < innerHeight * 0.7) scrollBy(0, apart / 2);
  }

  root.addEventListener("click", choose);
  root.addEventListener("focusin", choose);
  return root;
}
