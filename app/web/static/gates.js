// A run's gates and the failures of its app.

import { h } from "./dom.js";
import { aside, badge, card, count, table } from "./components.js";
import { sortedTable } from "./tables.js";

const TONES = { failed: "bad", passed: "good", skipped: "warn" };
const failed = ({ results }) => results.filter(({ result }) => result === "failed");

/** The outcome of all gates in a word, or null if the run has none. */
export const gatesOutcome = (gates) =>
  gates.pending.length ? "pending" : failed(gates).length ? "failed" : gates.results.length ? "passed" : null;

export function gatesBadge(gates) {
  const outcome = gatesOutcome(gates);
  const names = failed(gates).map(({ name }) => name);
  const text = names.length ? `${count(names.length)} of ${count(gates.results.length)} failed` : outcome;
  return outcome && h("span", { title: names.join("\n") || null }, badge(text, TONES[outcome]));
}

export function gatesCard(gates) {
  const failedFirst = Object.keys(TONES).flatMap((outcome) => gates.results.filter(({ result }) => result === outcome));
  return gatesOutcome(gates) && card(["Gates ", gatesBadge(gates)],
    table(["Result", "Gate", "Found"], [
      ...failedFirst.map(({ name, result, detail }) => [badge(result, TONES[result]), name, detail]),
      ...gates.pending.map((name) => [badge("pending"), name, "It is decided when the run ends."]),
    ]));
}

export function appFailuresCard({ app_failures: failures, failed_calls: total }) {
  const others = total - failures.reduce((sum, { calls }) => sum + calls, 0);
  return total > 0 && card(`The app failed on ${count(total, "call")}`,
    sortedTable("app failures", [
      ["System", ({ system }) => system],
      ["Calls", ({ calls }) => count(calls), ({ calls }) => calls],
      ["Cause", ({ cause }) => h("span", { class: "cause", dir: "auto" }, cause), ({ cause }) => cause],
    ], failures),
    others > 0 && aside(`And ${count(others)} with other causes.`));
}
