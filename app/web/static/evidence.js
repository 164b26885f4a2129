// Shows the tools' evidence, and lets the user select a finding.

import { fill, h } from "./dom.js";
import { keysOf } from "./highlights.js";
import { aside, badge, card, count, table } from "./components.js";

const CODE_ARGUMENTS = ["query", "command", "code"];
const DIFF_CLASSES = { "+": "added", "-": "removed", "@": "muted" };

const kindOf = ({ fault, doubt }) => (fault ? badge("fault", "bad") : doubt ? badge("doubt", "warn") : badge("fine", "good"));
const faultsFirst = ([, a], [, b]) => b.fault - a.fault;
const quote = (text) => text && h("div", { class: "muted small excerpt" }, `“${text}”`);

export const evidenceCard = (evidence) => evidence.length > 0 && card("Evidence", evidenceList(evidence, ""));

/** Lists evidence. `part` names the turn or passage that it is about, as the findings' keys do. */
export function evidenceList(evidence, part) {
  const finding = (found, key) =>
    h("button", { class: "finding", type: "button", "data-keys": JSON.stringify([key]) },
      kindOf(found), " ", found.note, quote(found.text),
      found.passage && h("div", { class: "compared small" }, `Compared with “${found.passage.text}”`));

  function result(given, index) {
    const { tool, side, check, passed, findings } = given;
    const name = [h("strong", {}, check ?? tool, side && ` on ${side}`), check && h("span", { class: "muted small" }, ` checked by ${tool}`)];
    return h("div", {},
      h("div", { class: "spread" }, h("span", {}, name), passed != null && (passed ? badge("passed", "good") : badge("failed", "bad"))),
      resultView(given),
      [...findings.entries()].sort(faultsFirst).map(([place, found]) => finding(found, `${part}/${index}.${place}`)));
  }
  return h("div", { class: "stack" }, evidence.map(result));
}

/** A call's arguments. A query, a command or a program is shown as code. */
export const argumentsView = (given) =>
  Object.entries(given).map(([name, it]) =>
    CODE_ARGUMENTS.includes(name) && typeof it === "string"
      ? h("pre", {}, it)
      : h("div", { class: "small asked" }, `${name}: ${typeof it === "string" ? it : JSON.stringify(it)}`));

/** A call's arguments and its result, without the findings. */
export function resultView(evidence) {
  const { note, arguments: given } = evidence;
  // What a program printed is in its note.
  const isOutput = typeof given.code === "string" && note !== "";
  return [
    argumentsView(given),
    isOutput ? h("pre", {}, note) : h("div", { class: "small asked" }, note),
    contentsView(evidence),
  ];
}

/** A query's table, the excerpts of documents, and what a command printed. */
export const contentsView = ({ table: rows, excerpts = [], printed }) =>
  h("div", { class: "contents" }, rows && tableView(rows), excerpts.map(excerptView), printed && printedView(printed));

function tableView({ columns, rows, total_rows: total }) {
  const cell = (it) => (it === null ? h("i", { class: "muted" }, "NULL") : h("bdi", {}, String(it)));
  return [
    table(columns, rows.map((row) => row.map(cell))),
    aside(rows.length < total ? `The first ${count(rows.length)} of ${count(total, "row")}` : count(total, "row")),
  ];
}

function excerptView({ file, page, first_line: first, text }) {
  const lines = text.replace(/\n$/, "").split("\n");
  const isNumbered = page == null && first != null;
  const span = lines.length > 1 ? `lines ${first}–${first + lines.length - 1}` : `line ${first}`;
  const numbered = (line, index) => h("span", { "data-line": first + index }, `${line}\n`);
  return [
    h("h3", {}, file, page != null && `, page ${page}`, isNumbered && `, ${span}`),
    h("pre", { class: isNumbered ? "" : "aligned" }, isNumbered ? lines.map(numbered) : text),
  ];
}

function printedView({ text, exit_code: code }) {
  const isDiff = /^@@ -\d/m.test(text);
  const marked = (line) => h("span", { class: DIFF_CLASSES[line[0]] }, line);
  return [
    code != null && badge(`exit code ${code}`, code === 0 ? "good" : "bad"),
    text ? h("pre", {}, isDiff ? text.split(/(?<=\n)/).map(marked) : text) : aside("Nothing was printed."),
  ];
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
