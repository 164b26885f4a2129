// The list of runs.

import { compareLink } from "./compare-page.js";
import { fill, get, h, problem, refill } from "./dom.js";
import { historyLink } from "./history-page.js";
import { aside, card, date, idLink, notice, poll, progress, runLink, table, title } from "./components.js";

export async function runsPage(root) {
  const chosen = new Set();
  let newestFirst = [];
  const list = h("div", { class: "stack runs" });
  const folder = h("span");
  const compare = h("button", {
    type: "button",
    disabled: true,
    onclick() {
      const [newer, older] = newestFirst.filter((name) => chosen.has(name));
      location.hash = compareLink(older, newer);
    },
  }, "Compare two runs");
  const showHistory = h("a", { class: "button", href: historyLink([]) }, "History");
  const tick = (name) =>
    h("input", {
      type: "checkbox", "aria-label": `Compare ${name}`, checked: chosen.has(name),
      onchange({ target }) {
        target.checked ? chosen.add(name) : chosen.delete(name);
        compare.disabled = chosen.size !== 2;
        showHistory.href = historyLink([...chosen]);
      },
    });
  const row = (run) => [
    run.manifest.kind === "score" && tick(run.name),
    idLink(runLink(run.name), run.name),
    progress(run), run.manifest.kind, run.manifest.judge.model, run.manifest.rubric.name, date(run.manifest.created),
  ];

  let drawn;
  async function refresh() {
    const found = await get("/api/runs");
    if (drawn === JSON.stringify(found)) return;
    drawn = JSON.stringify(found);
    newestFirst = found.runs.map((run) => run.name);
    fill(folder, `In ${found.root}`);
    refill(list,
      found.runs.length
        ? card(null, table(["", "Run", "Progress", "Kind", "Judge", "Rubric", "Started"], found.runs.map(row)))
        : card("No runs yet", aside("Make one with ", h("code", {}, "amicus score FILE --rubric NAME"), ".")),
      found.broken.map((cause) => notice(cause)));
  }

  fill(root, title("Runs", folder, showHistory, compare), list);
  await refresh();
  poll(root, () => refresh().catch((error) => {
    drawn = null;
    fill(list, problem(error));
  }));
}
