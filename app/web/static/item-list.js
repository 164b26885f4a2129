// A run's items, a page at a time. The server filters and sorts, and the URL stores the filter and order.

import { fill, get, h, problem, refill, shortcuts } from "./dom.js";
import {
  aside, badge, card, count, directed, excerpt, idLink, itemLink, number, overallText, runApi, scoreText, sideName,
  sliceName, table,
} from "./components.js";
import { address, changed, linkTo, remember } from "./navigation.js";
import { statusCounts } from "./overview.js";
import { nextDirection, sortHeader } from "./tables.js";
import { outcome } from "./verdict.js";

export const PAGE_SIZE = 25;
/** Clears the filter that a chart's bar set. */
const NO_BAR = { bar: "", low: "", high: "", result: "", winner: "" };
/** Clears every filter. */
export const NO_FILTER = { ...NO_BAR, status: "", system: "", search: "", value: "" };

const BY_VALUE = [["lowest", "Lowest first"], ["highest", "Highest first"]];
const ORDERS = {
  score: [["input", "Input order"], ["worst", "Worst first"], ["best", "Best first"], ...BY_VALUE],
  compare: [["input", "Input order"], ...BY_VALUE],
};
const DIRECTIONS = { lowest: "ascending", highest: "descending" };

/** `onFilter` is called when the filter has changed. */
export function itemList(heading, onFilter) {
  const { name: run, criteria: about, has_overall: hasOverall, manifest: { kind } } = heading;
  const criteria = Object.keys(about);
  const results = h("div");
  const chips = h("span", { class: "row" });
  const shown = h("span", { class: "muted small", role: "status" });
  const offset = () => Number(address().get("offset"));
  const turner = (label, by) =>
    h("button", { type: "button", onclick: () => filter({ offset: Math.max(0, offset() + by) || "" }) }, label);
  const [previous, next] = [turner("Previous", -PAGE_SIZE), turner("Next", PAGE_SIZE)];
  const options = (pairs) => pairs.map(([value, text]) => h("option", { value }, text));
  const select = (name, label, pairs, cleared) =>
    h("select", { name, "aria-label": label, onchange: ({ target }) => filter({ ...cleared, [name]: target.value }) }, options(pairs));
  let typing, drawn, latest = 0;
  const search = h("input", {
    type: "search", name: "search", placeholder: "Search ids and texts ( / )", "aria-label": "Search",
    value: address().get("search"),
    oninput() {
      clearTimeout(typing);
      typing = setTimeout(() => root.isConnected && filter({ search: search.value }), 250);
    },
  });
  const [status, system] = [select("status", "Status", []), select("system", "System", [])];
  const scores = [["", "Overall score"], ...criteria.map((name) => [name, name])];
  const selects = [
    status,
    system,
    criteria.length ? select("criterion", "Score", scores, { ...NO_BAR, sort: "" }) : null,
    ORDERS[kind] && select("order", "Order", ORDERS[kind], { sort: "" }),
  ].filter(Boolean);
  const root = card("Items", h("div", { class: "row filters" }, search, selects, chips), results,
    h("div", { class: "spread" }, shown, h("div", { class: "row" }, previous, next)));

  function filter(changes) {
    remember({ offset: "", at: "", ...changes });
    results.ariaBusy = true;
    onFilter();
    return refresh();
  }

  function showFilters(query = address()) {
    for (const control of selects) control.value = query.get(control.name) ?? control.options[0]?.value;
    if (document.activeElement !== search) search.value = query.get("search") ?? "";
    const clear = (cleared) => filter(cleared).then(() => search.focus({ preventScroll: true }));
    const chip = (text, cleared) => h("button", { type: "button", onclick: () => clear(cleared) }, `${text} ✕`);
    const range = () => ["low", "high"].map((end) => number(Number(query.get(end)))).join(" to ");
    const scored = query.has("winner") ? "winner" : (query.get("criterion") ?? (kind === "score" ? "overall" : "P(a)"));
    refill(chips,
      ["low", "winner", "result"].some((name) => query.has(name))
        && chip(`${scored}: ${query.get("bar") ?? query.get("winner") ?? query.get("result") ?? range()}`, NO_BAR),
      query.has("value") && chip(sliceName(query.get("by"), JSON.parse(query.get("value"))), { value: "" }));
  }

  async function refresh() {
    const request = ++latest;
    const query = changed(address(), { at: "" });
    showFilters();
    const page = await get(`${runApi(run)}/items?${changed(query, { size: PAGE_SIZE })}`).catch((error) => error);
    if (request !== latest || !root.isConnected) return;
    results.ariaBusy = false;
    // The list may have shrunk since the position was saved.
    if (page.total && !page.lines.length) return filter({ offset: page.total - 1 - ((page.total - 1) % PAGE_SIZE) });
    const failed = page instanceof Error;
    const state = failed ? page.message : JSON.stringify([String(query), page]);
    if (state === drawn) return;
    drawn = state;
    failed ? fill(results, problem(page)) : draw(page, changed(query, { offset: "" }));
  }

  const links = () => [...results.querySelectorAll("a")];
  const noted = () => links().find((link) => link.title === address().get("at"));

  /** A column's header, where `sort` is the server's name for the column. */
  function header(text, sort) {
    const query = address();
    const sorted = query.get("sort") ?? `score:${query.get("criterion") ?? (hasOverall ? "" : (criteria[0] ?? ""))}`;
    const isReversed = sorted.startsWith("score:") && about[sorted.slice("score:".length)]?.better === "lower";
    const byMerit = isReversed ? { worst: "descending", best: "ascending" } : { worst: "ascending", best: "descending" };
    const direction = sort === sorted ? { ...DIRECTIONS, ...byMerit }[query.get("order")] : null;
    const order = Object.keys(DIRECTIONS).find((name) => DIRECTIONS[name] === nextDirection(direction));
    return sortHeader(text, direction, () => filter(order ? { sort, order } : { sort: "", order: "" }));
  }

  function draw({ total, lines }, query) {
    const score = (line, name) =>
      Object.hasOwn(line.unjudged, name) ? h("span", { class: "muted", title: line.unjudged[name] }, "no score")
        : line.not_applicable.includes(name) ? "N/A" : scoreText(line.scores[name], line.failed.includes(name));
    const authors = ({ sides, systems }) =>
      kind === "compare" ? Object.keys(sides).map((side) => sideName(side, sides)).join(" / ") : systems.join(" / ");
    const state = ({ error, pending }) =>
      pending ? badge("pending") : error === "waiting" ? badge("not reached", "warn") : h("span", { title: error }, badge("unscored", "bad"));
    const hasSystems = kind !== "rank" && lines.some((line) => line.systems.length);
    const row = (line) => [
      idLink(linkTo(itemLink(run, line.id), query), line.id, { onfocus: () => remember({ at: line.id }) }),
      ...(hasSystems ? [h("span", { class: "name", title: authors(line) }, authors(line))] : []),
      excerpt(line.excerpt),
      ...(hasOverall ? [overallText(line.weighted, line.failed_required.length > 0)] : []),
      ...(kind === "score" ? criteria.map((name) => score(line, name)) : [outcome(line, line.sides, kind === "rank")]),
      line.error ? state(line) : line.app_failed && badge("app failed", "bad"),
    ];
    const headings = [
      header("Id", "id"),
      ...(hasSystems ? [header("System", "system")] : []),
      "Text",
      ...(hasOverall ? [header("Overall", "score:")] : []),
      ...criteria.map((name) => header(directed(name, about[name]), `score:${name}`)),
      ...({ score: [], rank: ["Order, best first"] }[kind] ?? [header("Verdict", "score:")]),
      "",
    ];
    const hadFocus = links().includes(document.activeElement);
    refill(results, lines.length ? table(headings, lines.map(row)) : aside("No item matches."));
    fill(shown, lines.length > 0 && `${count(offset() + 1)} to ${count(offset() + lines.length)} of ${count(total)}`);
    const turning = [previous, next].find((button) => button === document.activeElement);
    previous.disabled = offset() === 0;
    next.disabled = offset() + PAGE_SIZE >= total;
    if (turning?.disabled) (turning === next ? previous : next).focus({ preventScroll: true });
    if (hadFocus) noted()?.focus({ preventScroll: true });
  }

  /** Offers the statuses and systems that the run has, and any that is in use. */
  function offerChoices({ summary, with_faults }, { removed }) {
    const offer = (control, pairs) => {
      const values = [...control.options].map((option) => option.value);
      if (String(values) !== String(pairs.map(([value]) => value))) fill(control, options(pairs));
    };
    const statuses = [
      ...statusCounts(summary ?? {}),
      { status: "faults", label: "With faults found", items: with_faults },
      { status: "removed", label: "No longer in the input", items: removed },
    ].filter((entry) => entry.items > 0 || entry.status === address().get("status"));
    offer(status, [["", "All items"], ...statuses.map((entry) => [entry.status, entry.label])]);
    const names = summary?.leaderboard?.map((row) => row.system) ?? Object.keys(summary?.systems ?? {});
    const systems = [...new Set([...names, address().get("system")].filter(Boolean))];
    offer(system, [["", "All systems"], ...systems.map((name) => [name, name])]);
    system.hidden = systems.length === 0;
    showFilters();
  }

  /** Goes to the item that the user last opened. */
  function resume() {
    noted()?.focus({ preventScroll: true });
    noted()?.scrollIntoView({ block: "center" });
  }

  offerChoices({}, heading);
  const move = (by) => links()[links().indexOf(noted()) + by]?.focus();
  shortcuts(root, { "/": () => search.focus(), j: () => move(1), k: () => move(-1) });
  return { root, refresh, filter, offerChoices, resume };
}
