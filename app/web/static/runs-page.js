// The list of runs, each with its score and its gates.

import { compareLink } from "./compare-page.js";
import { fill, get, h, refill } from "./dom.js";
import { gatesBadge, gatesOutcome } from "./gates.js";
import { historyLink } from "./history-page.js";
import { aside, card, count, date, follow, idLink, notice, number, progress, runLink, title } from "./components.js";
import { sortedTable } from "./tables.js";

const hasScores = (run) => run.manifest.kind === "score" && run.items > 0;
const shareCriteria = (a, b) =>
  Object.keys(a.criteria).some((name) => Object.hasOwn(b.criteria, name)) || [a, b].every((run) => run.manifest.rubric.criteria_from);

export async function runsPage(root) {
  const chosen = new Set();
  let found = { runs: [] }, results = new Map();
  const list = h("div", { class: "stack runs" });
  const folder = h("span");
  const ticked = () => found.runs.filter((run) => chosen.has(run.name) && hasScores(run));
  const names = () => ticked().map((run) => run.name);
  const compare = h("button", {
    type: "button", disabled: true, title: "Tick two runs that share a criterion",
    onclick: () => (location.hash = compareLink(...names().toReversed())),
  }, "Compare two runs");
  const showHistory = h("a", { class: "button", hidden: true }, "History");

  function showButtons() {
    compare.disabled = ticked().length !== 2 || !shareCriteria(...ticked());
    showHistory.href = historyLink(names());
    showHistory.hidden = !found.runs.some(hasScores);
  }

  const tick = ({ name }) =>
    h("input", {
      type: "checkbox", "aria-label": `Compare ${name}`, checked: chosen.has(name),
      onchange({ target }) {
        target.checked ? chosen.add(name) : chosen.delete(name);
        showButtons();
      },
    });
  const ofResult = (heading, cell, value) => [
    heading,
    ({ name }) => (results.has(name) ? (cell(results.get(name)) ?? "–") : "…"),
    ({ name }) => (results.has(name) ? value(results.get(name)) : null),
  ];
  const score = ({ score: value, measure }) =>
    value == null ? null : h("div", {}, h("strong", {}, number(value)), " ", h("span", { class: "name muted small" }, measure));
  const unscored = ({ unscored: items, failed_calls: calls }) => [
    h("div", { class: items > 0 && "fails" }, count(items)),
    calls > 0 && h("div", { class: "fails small" }, `app failed on ${count(calls)}`),
  ];
  const columns = [
    ["", (run) => hasScores(run) && tick(run)],
    ["Run", ({ name }) => idLink(runLink(name), name), ({ name }) => name],
    ofResult("Score", score, (result) => result.score),
    ofResult("Gates", ({ gates }) => gatesBadge(gates), ({ gates }) => gatesOutcome(gates)),
    ofResult("Unscored", unscored, (result) => result.unscored),
    ["Progress", progress, (run) => run.decided],
    ["Kind", ({ manifest }) => manifest.kind],
    ["Judge", ({ manifest }) => h("span", { class: "name" }, manifest.judge.model), ({ manifest }) => manifest.judge.model],
    ["Rubric", ({ manifest }) => manifest.rubric.name],
    ["Started", ({ manifest }) => date(manifest.created), ({ manifest }) => Date.parse(manifest.created)],
  ];

  function draw() {
    fill(folder, `In ${found.root}`);
    refill(list,
      found.runs.length
        ? card(null, sortedTable("runs", columns, found.runs))
        : card("No runs yet", aside("Make one with ", h("code", {}, "amicus score FILE --rubric NAME"), ".")),
      found.broken.map((cause) => notice(cause)));
    showButtons();
  }

  fill(root, title("Runs", folder, showHistory, compare), list);
  await follow(root, [], async () => {
    found = await get("/api/runs");
    draw();
    // The results need a pass over each run's items, so the list does not wait for them.
    results = new Map(Object.entries(await get("/api/results")));
    draw();
  });
}
