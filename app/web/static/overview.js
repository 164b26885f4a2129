// A run's figures and charts, for its page and for the report.

import { bars, estimate, extent, scatter } from "./charts.js";
import { h } from "./dom.js";
import { aside, between, card, count, directed, figures, leftOutNote, notice, number, percent, table } from "./components.js";
import { sortedTable } from "./tables.js";

/** Each status of the item list that the summary counts, as `{status, label, items}`. */
export function statusCounts({ pending = 0, not_applicable: waived = 0, ...summary }) {
  return [
    ["scored", "Scored", summary.scored - waived],
    ["not_applicable", "No criterion applies", waived],
    ["waiting", "Pending", pending],
    ["unscored", "Unscored", summary.unscored - pending],
    ["failed_required", "Failed a required criterion", summary.failed_required],
    ["went_wrong", "With a wrong step", summary.went_wrong],
    ["app_failed", "The app failed", summary.app_failed],
    ["for_review", "Left to people", summary.for_review],
  ].map(([status, label, items = 0]) => ({ status, label, items }));
}

/** With a `picker`, the text is a button that lists the items which it counts, if there are any. */
const counted = (text, items, filter, picker) =>
  picker && items > 0
    ? h("button", { type: "button", class: "link", title: "List them", onclick: () => picker.pick(filter) }, text)
    : text;

/** Builds the overview's cards. A `picker` has `pick` and `isPicked`, which take a filter of the item list. */
export function overviewCards(heading, overview, picker) {
  const { summary, summary: { cost } } = overview;
  const counts = statusCounts(summary)
    .filter(({ status, items }) => items > 0 || ["scored", "unscored"].includes(status))
    .map(({ status, label, items }) => [label, counted(count(items), items, { status }, picker)]);
  return [
    card(null,
      figures({
        ...Object.fromEntries(counts),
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
  const withFilter = (bar) => ({ ...bar, filter: { criterion, bar: bar.label, low: bar.low, high: bar.high, result: bar.result } });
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
    const outcome = (result) => {
      const items = overview.distributions[name].reduce((sum, bar) => sum + (bar.result === result ? bar.count : 0), 0);
      return counted(`${count(items)} ${result}`, items, { criterion: name, result }, picker);
    };
    const remarks = [
      ...traits,
      waived > 0 && `N/A for ${count(waived, "item")}`,
      unjudged > 0 && `no score for ${count(unjudged, "item")}`,
    ];
    return card(null,
      top(name, criteria[name]),
      distribution(overview, name, picker),
      passing != null && aside(`${percent(passing)} pass: `, outcome("passed"), ", ", outcome("failed")),
      remarks.some(Boolean) && aside(remarks.filter(Boolean).join(" · ")),
      people && aside(`People's mean, estimated from ${count(people.labelled, "label")}: ${number(people.mean)}`,
        people.interval && ` (${between(people.interval)})`));
  }

  const bySystem = Object.entries(systems).map(([value, means]) => ({ value, criteria: means, weighted: overalls[value] }));
  return [
    h("div", { class: "grid" }, overall, Object.entries(heading.criteria).map(criterion)),
    bySystem.length > 0 && card("Systems, with 95% intervals", meansTable(heading, "System", bySystem)),
  ];
}

/** A row for each of `parts`: its `value`, as `label` draws it, and its means. */
function meansTable({ points, criteria: about, has_overall: hasOverall }, kind, parts, label = (value) => value) {
  function cell({ mean, interval, not_applicable: waived, left_out: share }, range) {
    if (mean == null) return waived ? "N/A" : "–";
    return h("div", {}, estimate(mean, interval, range), leftOutNote(share));
  }

  const scored = ({ criteria, weighted }) => Math.max(...[weighted, ...Object.values(criteria)].map((mean) => mean.scored + mean.not_applicable));
  const column = (heading, meanOf, range) => [heading, (part) => cell(meanOf(part), range), (part) => meanOf(part).mean];
  return sortedTable(`means by ${kind}`, [
    [kind, (part) => label(part.value), (part) => part.value],
    ["Scored", (part) => count(scored(part)), scored],
    ...(hasOverall ? [column("Overall", (part) => part.weighted, [0, 1])] : []),
    ...Object.keys(about).map((name) => column(directed(name, about[name]), (part) => part.criteria[name], extent(Object.values(points[name])))),
  ], parts);
}

/** With `pick`, each value is a button. */
export function slicesTable(heading, { field, slices, total, notes }, pick) {
  const name = (value, text = value ?? "(none)") =>
    pick ? h("button", { type: "button", class: "link name", title: text, onclick: () => pick(value) }, text) : text;
  return [
    meansTable(heading, field, slices, name),
    slices.length < total && aside(`The ${count(slices.length)} largest of ${count(total)}.`),
    notes.map((note) => aside(note)),
  ];
}

function pairCards(overview, picker) {
  const { winners, accuracy, raw, calibrated, leaderboard, records } = overview.summary;
  const wins = ["a", "tie", "b"].map((label) => ({ label, count: winners[label] ?? 0, filter: { winner: label } }));
  const range = extent(leaderboard.flatMap((row) => row.interval ?? row.strength));
  const stability = calibrated ?? raw;
  const column = (heading, value, format) => [heading, (row) => format(value(row)), value];
  const columns = [
    ["System", (row) => row.system],
    ["Strength", (row) => estimate(row.strength, row.interval, range), (row) => row.strength],
    ...["Won", "Tied", "Lost"].map((heading, at) => column(heading, (row) => records[row.system][at], count)),
    column("Win rate", (row) => row.win_rate, percent),
    column("Length-controlled", (row) => row.length_controlled, percent),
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
    leaderboard.length > 0 && card("Systems, with 95% intervals", sortedTable("leaderboard", columns, leaderboard)),
  ];
}

export function agreementCards({ points }, { criteria, pairs, steps, note }) {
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
  const firstWrong = (found) =>
    card("Agreement with people: first wrong step",
      table([count(found.items, "item"), "Value", "95% interval"], [
        statistic("Same step, or none from both", found.same),
        statistic("Same step, where people found one", found.same_where_wrong),
      ].filter(Boolean)),
      figures({ Earlier: count(found.earlier), Later: count(found.later), Missed: count(found.missed), "False alarms": count(found.false_alarms) }),
      found.notes.map((text) => aside(text)));
  const plots = pairs ? [winners(pairs)] : [...Object.entries(criteria).map(plot), ...(steps ? [firstWrong(steps)] : [])];
  return [plots.length > 0 && h("div", { class: "grid" }, plots), note ? notice(note) : null];
}
