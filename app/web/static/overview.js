// A run's figures and charts, for its page and for the report.

import { bars, estimate, extent, scatter } from "./charts.js";
import { h } from "./dom.js";
import { aside, between, card, count, directed, figures, leftOutNote, notice, number, percent, table } from "./components.js";

/** Builds the overview's cards. A `picker` has `pick` and `isPicked`, which take a bar's filter. */
export function overviewCards(heading, overview, picker) {
  const { summary, summary: { cost, pending = 0 } } = overview;
  const some = (items) => (items ? count(items) : null);
  return [
    card(null,
      figures({
        Scored: count(summary.scored - (summary.not_applicable ?? 0)),
        "No criterion applies": some(summary.not_applicable),
        Pending: some(pending),
        Unscored: count(summary.unscored - pending),
        "Failed a required criterion": some(summary.failed_required),
        "With a wrong step": some(summary.went_wrong),
        "The app failed": some(summary.app_failed),
        "Left to people": some(summary.for_review),
        Requests: count(summary.usage.requests),
        "Tokens in": count(summary.usage.input_tokens),
        "Tokens out": count(summary.usage.output_tokens),
        Cost: cost == null ? "no price" : `$${cost.toFixed(cost < 1 ? 4 : 2)}`,
      }),
      heading.removed > 0 && aside(`Left out: ${count(heading.removed, "row")} that the input no longer has.`)),
    summary.criteria ? scoreCards(heading, overview, picker) : pairCards(overview, picker),
    Object.entries(summary.causes).map(([cause, items]) => notice(`${count(items)} unscored: ${cause}`)),
    Object.entries(summary.missing).map(([judge, items]) => notice(`${judge} cast no vote on ${count(items, "item")}.`)),
    summary.notes?.map((note) => aside(note)),
  ];
}

export function distribution(overview, criterion, picker) {
  const withFilter = (bar) => ({ ...bar, filter: { criterion, bar: bar.label, low: bar.low, high: bar.high } });
  const found = overview.distributions[criterion];
  return found && bars(found.map(withFilter), { picker });
}

function scoreCards(heading, overview, picker) {
  const { criteria, systems, weighted, weighted_by_system: overalls } = overview.summary;
  const top = (name, { mean, interval, left_out: share }) => [
    h("div", { class: "spread" }, h("h2", {}, name), h("span", { class: "big" }, number(mean))),
    h("div", { class: "muted small" }, interval ? `95% interval ${between(interval)}` : "No interval"),
    leftOutNote(share),
  ];
  const overall = heading.has_overall &&
    card(null, top("Overall", weighted), distribution(overview, "", picker), aside("Weighted, from 0 (worst) to 1 (best)."));

  function criterion([name, { traits }]) {
    const { not_applicable: waived, unscored, pass_rate: passing, prediction_powered: people } = criteria[name];
    const unjudged = unscored - overview.summary.unscored;
    const remarks = [
      passing != null && `${percent(passing)} pass`,
      ...traits,
      waived > 0 && `N/A for ${count(waived, "item")}`,
      unjudged > 0 && `no score for ${count(unjudged, "item")}`,
    ];
    return card(null,
      top(name, criteria[name]),
      distribution(overview, name, picker),
      aside(remarks.filter(Boolean).join(" · ")),
      people && aside(`People's mean, estimated from ${count(people.labelled, "label")}: ${number(people.mean)}`,
        people.interval && ` (${between(people.interval)})`));
  }

  const bySystem = Object.entries(systems).map(([name, means]) => [name, { criteria: means, weighted: overalls[name] }]);
  return [
    h("div", { class: "grid" }, overall, Object.entries(heading.criteria).map(criterion)),
    bySystem.length > 0 && card("Systems, with 95% intervals", meansTable(heading, "System", bySystem)),
  ];
}

/** A row for each of `parts`: its name, and its means. */
function meansTable({ points, criteria: about, has_overall: hasOverall }, kind, parts) {
  const names = Object.keys(about);

  function cell({ mean, interval, not_applicable: waived, left_out: share }, range) {
    if (mean == null) return waived ? "N/A" : "–";
    return h("div", {}, estimate(mean, interval, range), leftOutNote(share));
  }

  const row = ([name, { criteria, weighted }]) => [
    name,
    count(Math.max(...[weighted, ...Object.values(criteria)].map((mean) => mean.scored + mean.not_applicable))),
    ...(hasOverall ? [cell(weighted, [0, 1])] : []),
    ...names.map((key) => cell(criteria[key], extent(Object.values(points[key])))),
  ];
  return table([kind, "Scored", ...(hasOverall ? ["Overall"] : []), ...names.map((name) => directed(name, about[name]))], parts.map(row));
}

/** With `pick`, each value is a button. */
export function slicesTable(heading, { field, slices, total, notes }, pick) {
  const name = (value, text = value ?? "(none)") =>
    pick ? h("button", { type: "button", class: "link name", title: text, onclick: () => pick(value) }, text) : text;
  return [
    meansTable(heading, field, slices.map((slice) => [name(slice.value), slice])),
    slices.length < total && aside(`The ${count(slices.length)} largest of ${count(total)}.`),
    notes.map((note) => aside(note)),
  ];
}

function pairCards(overview, picker) {
  const { winners, accuracy, raw, calibrated, leaderboard, records } = overview.summary;
  const wins = ["a", "tie", "b"].map((label) => ({ label, count: winners[label] ?? 0, filter: { winner: label } }));
  const range = extent(leaderboard.flatMap((row) => row.interval ?? row.strength));
  const stability = calibrated ?? raw;
  const standing = (row) => [
    row.system, estimate(row.strength, row.interval, range), ...records[row.system].map((games) => count(games)),
    percent(row.win_rate), percent(row.length_controlled),
  ];
  return [
    "" in overview.distributions && h("div", { class: "grid" },
      card("Winners, by side", bars(wins, { picker })),
      card("Probability that a is better", distribution(overview, "", picker)),
      card("Reliability", figures({
        "Accuracy against people": percent(accuracy),
        "Same in every order": percent(stability?.consistency),
        "Position bias": number(stability?.position_bias),
      }))),
    leaderboard.length > 0 && card("Systems, with 95% intervals",
      table(["System", "Strength", "Won", "Tied", "Lost", "Win rate", "Length-controlled"], leaderboard.map(standing))),
  ];
}

export function agreementCards({ points }, { criteria, pairs, note }) {
  const statistic = (name, found) => found?.value != null && [name, number(found.value), between(found.interval)];
  const plot = ([name, { figures: found, dots }]) =>
    card(`Agreement with people: ${name}`,
      scatter(dots, Object.values(points[name] ?? {})),
      table([count(found.items, "item"), "Value", "95% interval"], [
        statistic("Spearman", found.item.spearman),
        statistic("Kendall, systems", found.system?.kendall),
        statistic("Kappa", found.kappa),
        statistic("Mean absolute error", found.mae),
      ].filter(Boolean)),
      found.not_applicable > 0 && aside(`Left out as N/A: ${count(found.not_applicable)}.`),
      found.notes.map((text) => aside(text)));
  const winners = (found) =>
    card("Agreement with people",
      table([count(found.pairs, "pair"), "Value", "95% interval"], [
        statistic("Same choice", found.agreement),
        statistic("Kappa", found.kappa),
        statistic("Accuracy where people chose a side", found.accuracy),
      ].filter(Boolean)),
      table(["Judge", "People: a", "People: b", "People: tie"],
        Object.entries(found.confusion).map(([judged, row]) => [judged, ...Object.values(row).map((cell) => count(cell))])),
      found.notes.map((text) => aside(text)));
  const plots = pairs ? [winners(pairs)] : Object.entries(criteria).map(plot);
  return [plots.length > 0 && h("div", { class: "grid" }, plots), note ? notice(note) : null];
}
