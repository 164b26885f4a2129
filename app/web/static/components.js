// Number formatting, links and small components that the pages share.

import { h } from "./dom.js";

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
  h("span", fails ? { class: "fails", title: "On the worse half of its scale" } : {}, number(value));
export const overallText = (weighted) => scoreText(weighted, weighted != null && weighted < 0.5 - 1e-9);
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
  const head = h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)));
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

export const progress = ({ items, decided, live }) =>
  decided < items
    ? h("span", { class: "row" },
        h("progress", { max: items, value: decided, "aria-label": "Items done" }),
        `${count(decided)} of ${count(items)}`,
        live ? badge("live", "good") : badge("stopped", "warn"))
    : count(items, "item");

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
