// Two runs side by side. The first is the baseline.

import { estimate } from "./charts.js";
import { fill, get, h } from "./dom.js";
import { distribution } from "./overview.js";
import {
  aside, card, count, describeRun, directed, idLink, itemLink, leftOutNote, notice, number, runApi, runLink, signed, table, title,
} from "./components.js";

export const compareLink = (a, b) => `${runLink(a)}/against/${encodeURIComponent(b)}`;

const tone = (difference, direction) => (difference > 0 === (direction === "higher") ? "better" : "worse");

export async function comparePage(root, a, b) {
  const body = h("div", { class: "stack" });
  const link = (run) => h("a", { href: runLink(run) }, run);
  const swap = h("a", { class: "button", href: compareLink(b, a) }, "Swap");
  fill(root, title([link(a), " against ", link(b)], `A is ${a}, the baseline, and B is ${b}. Every difference is B minus A.`, swap), body);
  const side = async (run) => ({ heading: await get(runApi(run)), overview: await get(`${runApi(run)}/overview`) });
  const [diff, ...sides] = await Promise.all([get(`${runApi(a)}/diff/${encodeURIComponent(b)}`), side(a), side(b)]);
  const hasOverall = diff.weighted && sides[0].heading.has_overall;
  const changes = [...(hasOverall ? [["", diff.weighted]] : []), ...Object.entries(diff.criteria)];
  const reach = Math.max(...changes.flatMap(([, change]) => change.interval ?? change.difference).map(Math.abs));
  const about = sides[0].heading.criteria;
  const headed = (name) => (Object.hasOwn(about, name) ? directed(name, about[name]) : name || "Overall");
  const change = ([name, { a, b, difference, interval, better, worse, direction, left_out: share }]) => [
    h("div", {}, headed(name), leftOutNote(share)), number(a), number(b),
    // A difference is coloured only where its interval leaves out 0.
    h("div", { class: interval?.[0] * interval?.[1] > 0 && tone(difference, direction) }, estimate(difference, interval, [-reach, reach], signed)),
    count(better), count(worse),
  ];
  const move = (moved) => [
    idLink(itemLink(a, moved.id_a), moved.id_a), idLink(itemLink(b, moved.id_b), moved.id_b),
    headed(moved.criterion), number(moved.a), number(moved.b),
    h("span", { class: tone(moved.b - moved.a, about[moved.criterion]?.better ?? "higher") }, signed(moved.b - moved.a)),
  ];
  const column = ({ heading, overview }) =>
    card(heading.name, aside(describeRun(heading)),
      h("div", { class: "stack" }, changes.map(([name]) => h("div", {}, h("h3", {}, headed(name)), distribution(overview, name)))));
  const leftOut = Object.values(diff.left_out).reduce((sum, items) => sum + items);
  fill(body,
    diff.checks.filter(({ result }) => result === "failed").map(({ detail }) => notice(detail, "bad")),
    card(`On the ${count(diff.compared, "item")} that both runs scored`,
      table(["Criterion", "A", "B", "Difference, with 95% interval", "Better", "Worse"], changes.map(change)),
      leftOut > 0 && aside(`Left out as unpaired, unscored or awaiting review: ${count(leftOut)}.`),
      diff.notes.map((note) => aside(note))),
    h("div", { class: "grid" }, sides.map(column)),
    diff.moved.length > 0 && card("Moved most", table(["In A", "In B", "Criterion", "A", "B", "Difference"], diff.moved.map(move))));
}
