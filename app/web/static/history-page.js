// Each criterion over many runs: a chart for each system, with the items that newly fail or flip.

import { extent, trend } from "./charts.js";
import { fill, get, h } from "./dom.js";
import { address, linkTo } from "./navigation.js";
import { aside, between, card, count, date, follow, idLink, itemLink, notice, number, runLink, signed, table, title } from "./components.js";

const MOST_NAMED = 20;
const CAUSES = { unscored: "unscored", pending: "pending", for_review: "awaiting review", not_applicable: "N/A" };

export const historyLink = (runs) => linkTo("#/history", new URLSearchParams(runs.map((run) => ["run", run])));

// The copies that a suite keeps, such as `nightly/earlier/1`, have no pages of their own.
const linked = (run, href, text) => (run.includes("/") ? h("span", { class: "name", title: text }, text) : idLink(href, text));
const leftOut = (point) => Object.entries(point.left_out).map(([cause, items]) => `${count(items)} ${CAUSES[cause]}`).join(", ");
const appFailed = (point) => point.app_failed > 0 && `The app failed on ${count(point.app_failed, "item")}.`;
const breaks = (point) => Object.entries(point.breaks).map(([what, how]) => `The ${what} changed (${how}).`).join(" ");
const bracketed = (text, interval) => (interval ? `${text} (${between(interval)})` : text);

function items(heading, run, ids, note = () => null) {
  return ids.length > 0 && h("div", {}, h("h3", {}, heading),
    h("p", { class: "row small" },
      ids.slice(0, MOST_NAMED).map((id) => h("span", {}, linked(run, itemLink(run, id), id), " ", note(id))),
      ids.length > MOST_NAMED && `and ${count(ids.length - MOST_NAMED)} more`));
}

function seriesCard({ criterion, system, points, flipping }, runs, range) {
  const [last, failing] = [points.at(-1), points.findLast((point) => point.newly_failing.length)];
  const name = [last.better === "lower" ? `${criterion} (lower is better)` : criterion, system].filter(Boolean).join(" · ");
  const plotted = (point) => ({
    ...point,
    place: runs.indexOf(point.run),
    label: [`${point.run}: ${bracketed(number(point.mean), point.interval)}`, leftOut(point), appFailed(point), breaks(point)].filter(Boolean).join("\n"),
    isPartial: Boolean(leftOut(point)),
    mark: Object.keys(point.breaks).join(", "),
  });
  const row = (point) => [
    h("div", {}, linked(point.run, runLink(point.run), point.run), h("div", { class: "muted small" }, date(point.date))),
    bracketed(number(point.mean), point.interval), count(point.scored), leftOut(point),
    point.change ? bracketed(signed(point.change.difference), point.change.interval) : breaks(point),
  ];
  return card(name,
    trend(points.map(plotted), runs.length, range, name),
    h("div", { class: "spread muted small" }, h("span", {}, runs[0]), h("span", {}, runs.at(-1))),
    h("p", {}, `${last.run}: `, h("strong", {}, bracketed(number(last.mean), last.interval)), ` over ${count(last.scored, "item")}.`,
      leftOut(last) && ` Left out: ${leftOut(last)}.`, appFailed(last) && ` ${appFailed(last)}`),
    failing && items(`Newly failing in ${failing.run}`, failing.run, failing.newly_failing),
    items("Flipping between pass (P) and fail (F)", last.run, Object.keys(flipping), (id) => h("code", {}, flipping[id])),
    h("details", {}, h("summary", { class: "small muted" }, "Figures"),
      table(["Run", "Mean", "Scored", "Left out", "Change"], points.map(row))));
}

export async function historyPage(root) {
  const body = h("div", { class: "stack" });
  fill(root, title("History", "Each criterion's mean with its 95% interval, oldest run first."), body);
  await follow(root, address().getAll("run"), async () => draw(body, await get(linkTo("/api/history", address()))));
}

function draw(body, { runs, series, notes }) {
  // The systems share a scale on each criterion, so that their charts can be compared.
  const range = (criterion) => extent(series
    .filter((one) => one.criterion === criterion)
    .flatMap((one) => one.points.flatMap(({ mean, interval }) => (mean == null ? [] : [mean, ...(interval ?? [])]))));
  const drawn = (one) => seriesCard(one, runs, range(one.criterion).map((end) => (Number.isFinite(end) ? end : 0)));
  fill(body,
    notes.map((note) => notice(note)),
    h("div", { class: "grid wide" }, series.map(drawn)),
    aside("Scores do not compare across a dashed line. A hollow dot is a mean that leaves out some items."));
}
