// Number formatting, links and small components that the pages share.

import { get, h, problem } from "./dom.js";

export const number = (value, digits = 2) => (value == null ? "–" : value.toFixed(digits));
export const signed = (value) => `${value > 0 ? "+" : ""}${number(value)}`;
export const count = (value, noun) =>
  value.toLocaleString("en") + (noun ? ` ${noun}${value === 1 ? "" : "s"}` : "");
export const percent = (share) => (share == null ? "–" : `${Math.round(share * 100)}%`);
export const between = (interval) => (interval ? `${number(interval[0])} to ${number(interval[1])}` : "");
export const date = (stamp) => new Date(stamp).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const runApi = (run) => `/api/runs/${encodeURIComponent(run)}`;
export const runLink = (run) => `#/runs/${encodeURIComponent(run)}`;
export const itemLink = (run, id) => `${runLink(run)}/items/${encodeURIComponent(id)}`;

/** A link that shows an id. A long id is truncated, and its tooltip has all of it. */
export const idLink = (href, id, props) => h("a", { href, class: "name", title: id, ...props }, id);
/** A pair's side or a ranked output, with its system where the row names one. */
export const sideName = (side, systems) =>
  Object.hasOwn(systems, side) && systems[side] !== side ? `${side} (${systems[side]})` : side;
export const sliceName = (field, value) => (value == null ? `no ${field}` : `${field} = ${value}`);

export const card = (title, ...children) =>
  h("section", { class: "card" }, title && h("h2", {}, title), children);
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);
export const scoreText = (value, fails) =>
  h("span", fails ? { class: "fails", title: "It fails" } : {}, number(value));
/** The overall score has no pass mark, so it fails only through a required criterion. */
export const overallText = (weighted, failedRequired) => scoreText(weighted, failedRequired);
/** A criterion's name, with a note if lower is better. */
export const directed = (name, { traits }) => (traits.includes("lower is better") ? `${name} (lower is better)` : name);
export const aside = (...text) => h("p", { class: "muted small" }, text);

/** A note of the share of items that a mean leaves out. It is never rounded to 0% or 100%. */
export function leftOutNote(share) {
  const shown = share < 0.01 ? "<1%" : share > 0.99 && share < 1 ? ">99%" : percent(share);
  return share > 0 ? h("div", { class: "small" }, `${shown} left out`) : null;
}
export const notice = (text, tone = "") => h("p", { class: `notice ${tone}` }, text);
export const excerpt = (text) => h("div", { class: "excerpt", dir: "auto" }, text);
export const folded = (title, text) => h("details", {}, h("summary", { class: "small muted" }, title), h("pre", {}, text));

export const title = (name, about, ...actions) =>
  h("div", { class: "title" }, h("div", {}, h("h1", {}, name), h("p", { class: "muted" }, about)), h("div", { class: "row" }, actions));

export function table(headings, rows) {
  const head = h("tr", {}, headings.map((heading) => (heading instanceof HTMLTableCellElement ? heading : h("th", { scope: "col" }, heading))));
  const body = rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))));
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/** Named values in a row. Those without a value are left out. */
export function figures(values) {
  const known = Object.entries(values).filter(([, value]) => value != null);
  return h("dl", { class: "figures" }, known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

export const describeRun = ({ manifest }) =>
  `${manifest.judge.model} · ${manifest.rubric.name} rubric · ${manifest.mode} mode · ${date(manifest.created)}`;

export function progress({ items, decided, live, calls }) {
  const { done, total } = calls ?? { done: decided, total: items };
  if (!live && !calls && done === total) return count(items, "item");
  return h("span", { class: "row" },
    h("progress", { max: total, value: done, "aria-label": calls ? "Calls made" : "Items done" }),
    `${count(done)} of ${calls ? `${count(total, "call")} of the app` : count(total)}`,
    live ? badge("live", "good") : badge("stopped", "warn"));
}

/** Calls `refresh` while `root` is on the page. The slower a refresh is, the longer the pause after it. */
export async function poll(root, refresh) {
  for (let pause = 1000; ; ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (!root.isConnected) return;
    const began = performance.now();
    if (!document.hidden) await refresh();
    pause = Math.max(1000, 3 * (performance.now() - began));
  }
}

/** Calls `refresh` now, and whenever one of `runs` changes. With none, any run counts. Errors go on top of `root`. */
export async function follow(root, runs, refresh) {
  const revisions = `/api/revisions?${new URLSearchParams(runs.map((run) => ["run", run]))}`;
  let seen, trouble;

  function show(error) {
    if (trouble?.isConnected && trouble.textContent === error.message) return;
    trouble?.remove();
    root.prepend((trouble = problem(error)));
  }

  async function check() {
    const before = seen;
    seen = null;
    seen = JSON.stringify(await get(revisions));
    if (seen === before || !root.isConnected) return;
    await refresh();
    trouble?.remove();
  }

  await check().catch(show);
  poll(root, () => check().catch(show));
}
