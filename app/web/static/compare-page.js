// Two runs side by side. The first is the baseline.

import { estimate } from "./charts.js";
import { fill, get, h, problem, refill } from "./dom.js";
import { distribution } from "./overview.js";
import {
  aside, card, count, describeRun, directed, follow, idLink, itemLink, leftOutNote, notice, number, progress, runApi, runLink,
  signed, title,
} from "./components.js";
import { address, remember } from "./navigation.js";
import { sortedTable } from "./tables.js";

const LEFT_OUT = {
  only_in_a: "of A with no single match in B",
  only_in_b: "of B with no single match in A",
  unscored_in_a: "unscored in A",
  unscored_in_b: "unscored in B",
  unscored_in_both: "unscored in both",
  for_review: "awaiting review",
  pending_in_a: "pending in A",
  pending_in_b: "pending in B",
};

export const compareLink = (a, b) => `${runLink(a)}/against/${encodeURIComponent(b)}`;

const tone = (difference, direction) => (difference > 0 === (direction === "higher") ? "better" : "worse");

export async function comparePage(root, a, b) {
  const api = `${runApi(a)}/diff/${encodeURIComponent(b)}`;
  const [summary, items, charts] = [0, 1, 2].map(() => h("div", { class: "stack" }));
  const link = (run) => h("a", { href: runLink(run) }, run);
  const swap = h("a", { class: "button", href: compareLink(b, a) }, "Swap");
  fill(root,
    title([link(a), " against ", link(b)], `A is ${a}, the baseline, and B is ${b}. Every difference is B minus A.`, swap),
    h("div", { class: "stack" }, summary, items, charts));
  let about = {};
  const headed = (name) => (Object.hasOwn(about, name) ? directed(name, about[name]) : "Overall");

  async function list(filter) {
    remember(filter);
    await drawItems();
    items.scrollIntoView({ block: "nearest" });
  }

  async function drawItems() {
    const query = String(address());
    const [direction, criterion] = [address().get("direction") ?? "worse", address().get("criterion")];
    const found = await get(`${api}/items?${query}`).catch((error) => error);
    if (query !== String(address())) return;
    if (found instanceof Error) return fill(items, problem(found));
    const other = direction === "worse" ? "better" : "worse";
    const button = (text, filter) => h("button", { type: "button", onclick: () => list(filter) }, text);
    refill(items, card(`${count(found.items.length, "item")} got ${direction}${criterion ? ` on ${headed(criterion)}` : ""}`,
      h("div", { class: "row filters" },
        found.opposite > 0 && button(`Show the ${count(found.opposite)} that got ${other}`, { direction: other }),
        criterion && button("On any criterion", { criterion: "" })),
      found.items.length > 0 && sortedTable("changed items", [
        ["In A", ({ id_a: id }) => idLink(itemLink(a, id), id), (item) => item.id_a],
        ["In B", ({ id_b: id }) => idLink(itemLink(b, id), id), (item) => item.id_b],
        [criterion ? "Criterion" : "Largest change", (item) => headed(item.criterion)],
        ["A", (item) => number(item.a), (item) => item.a],
        ["B", (item) => number(item.b), (item) => item.b],
        ["Difference", (item) => h("span", { class: direction }, signed(item.b - item.a)), (item) => item.b - item.a],
      ], found.items)));
  }

  function changesTable(changes) {
    const reach = Math.max(...changes.flatMap((change) => change.interval ?? change.difference).map(Math.abs));
    // A difference is coloured only where its interval leaves out 0.
    const drawn = ({ difference, interval, direction }) =>
      h("div", { class: interval?.[0] * interval?.[1] > 0 && tone(difference, direction) }, estimate(difference, interval, [-reach, reach], signed));
    const counted = (direction) => ({ name, [direction]: total }) =>
      total === 0 ? "0" : h("button", { type: "button", class: "link", title: "List them", onclick: () => list({ direction, criterion: name }) }, count(total));
    return sortedTable("changes", [
      ["Criterion", ({ name, left_out: share }) => h("div", {}, headed(name), leftOutNote(share)), ({ name }) => headed(name)],
      ["A", (change) => number(change.a), (change) => change.a],
      ["B", (change) => number(change.b), (change) => change.b],
      ["Difference, with 95% interval", drawn, (change) => change.difference],
      ["Better", counted("better"), (change) => change.better],
      ["Worse", counted("worse"), (change) => change.worse],
    ], changes);
  }

  const side = async (run) => ({ heading: await get(runApi(run)), overview: await get(`${runApi(run)}/overview`) });
  await follow(root, [a, b], async () => {
    const [diff, ...sides] = await Promise.all([get(api), side(a), side(b)]);
    about = sides[0].heading.criteria;
    const overall = diff.weighted && sides[0].heading.has_overall ? [["weighted", diff.weighted]] : [];
    const changes = [...overall, ...Object.entries(diff.criteria)].map(([name, change]) => ({ name, ...change }));
    const leftOut = Object.entries(diff.left_out).filter(([, total]) => total).map(([cause, total]) => `${count(total)} ${LEFT_OUT[cause]}`);
    refill(summary,
      diff.waiting.map((detail) => notice(detail)),
      diff.regressions.map((detail) => notice(detail, "bad")),
      card(`On the ${count(diff.compared, "item")} that both runs scored`,
        changes.length > 0 && changesTable(changes),
        leftOut.length > 0 && aside(`Left out: ${leftOut.join(", ")}.`),
        diff.notes.map((note) => aside(note))));
    const chart = (overview, { name }) =>
      h("div", {}, h("h3", {}, headed(name)), distribution(overview, Object.hasOwn(about, name) ? name : ""));
    fill(charts, h("div", { class: "grid" }, sides.map(({ heading, overview }) =>
      card(heading.name, aside(describeRun(heading)), aside(progress(heading)),
        h("div", { class: "stack" }, changes.map((change) => chart(overview, change)))))));
    await drawItems();
  });
}
