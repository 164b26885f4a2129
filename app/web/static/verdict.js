// An item beside its verdict, for its page and for the report.

import { bars } from "./charts.js";
import { h } from "./dom.js";
import { evidenceCard, evidenceList, withFindingSelection } from "./evidence.js";
import { aside, badge, between, card, notice, number, overallText, percent, scoreText, sideName, table } from "./components.js";
import { itemTexts } from "./texts.js";

export function itemView(data) {
  const { verdict, item, criteria, pending, failure, layout } = data;
  const texts = itemTexts(data, (name) => partView(name, data));
  const isRanked = !verdict.winner && layout.sides[0].name !== "";
  const waived = verdict.not_applicable ?? [];
  const unjudged = verdict.unjudged ?? {};
  const names = Object.keys(criteria);
  const criterion = (name) =>
    Object.hasOwn(verdict.scores, name)
      ? scoreCard(name, data)
      : Object.hasOwn(unjudged, name)
        ? card(null, headline(name, "No score"), described(criteria[name]), aside(`Not judged: ${unjudged[name]}.`))
        : waived.includes(name) && card(null, headline(name, "N/A"), described(criteria[name]), aside("It does not apply to this item."));
  const vetoes = verdict.failed_required ?? [];
  return withFindingSelection(h("div", { class: "split" },
    h("div", { class: "stack" }, texts, evidenceCard(verdict.evidence)),
    h("div", { class: "stack beside" },
      pending ? notice("Pending: the run has not come to this item yet.") : verdict.error && notice(`Unscored: ${verdict.error}`, "bad"),
      Object.entries(verdict.tool_errors ?? {}).map(([tool, cause]) => notice(`The tool ${tool} failed: ${cause}`, "bad")),
      failure && notice(`The app failed: ${failure}`, "bad"),
      verdict.for_review && notice("The judges left this item to people."),
      verdict.winner && winnerCard(data, item.human),
      isRanked && !verdict.error && orderCard(data),
      verdict.first_wrong_step && wrongStep(verdict.first_wrong_step, texts),
      verdict.weighted != null && (names.length > 1 || vetoes.length > 0) && card(null,
        headline("Overall", overallText(verdict.weighted, vetoes.length > 0)),
        aside(vetoes.length ? `Required, and failed: ${vetoes.join(", ")}.` : "Weighted, from 0 (worst) to 1 (best).")),
      names.map(criterion),
      (verdict.votes || verdict.missing) && votesCard(data))));
}

const valueOf = (score) => score.value ?? score;
const bestFirst = (scores) => Object.entries(scores).sort(([, a], [, b]) => valueOf(a) - valueOf(b));

/** A verdict or a vote in a few words. `systems` names the author of each side. */
export function outcome({ winner, p_a, scores = {}, not_applicable: waived = [], unjudged = {} }, systems = {}, isRanked = false) {
  if (winner) return `${winner === "tie" ? "tie" : `${sideName(winner, systems)} wins`}, P(a) ${number(p_a)}`;
  if (isRanked) {
    const sign = (order, at) => (at === 0 ? "" : valueOf(order[at - 1][1]) === valueOf(order[at][1]) ? " = " : " > ");
    return bestFirst(scores).map(([id], at, order) => sign(order, at) + sideName(id, systems)).join("");
  }
  const given = Object.entries(scores).map(([name, score]) => `${name} ${number(valueOf(score))}`);
  return [...given, ...waived.map((name) => `${name} N/A`), ...Object.keys(unjudged).map((name) => `${name} no score`)].join(", ");
}

function wrongStep({ step, reason: why }, texts) {
  const show = () => texts.querySelector(".wrong")?.scrollIntoView({ block: "center" });
  const where = step ? h("button", { type: "button", class: "link", onclick: show }, `First wrong step: ${step}.`) : "First wrong step: none.";
  return notice([where, why && ` ${why}`], step ? "bad" : "good");
}

/** Each criterion's score in a line. `failed` lists those that do not pass. */
export const scoreLine = ({ scores, not_applicable: waived = [], unjudged = {} }, failed = []) => [
  Object.entries(scores).map(([name, { value }]) => h("span", {}, `${name} `, scoreText(value, failed.includes(name)))),
  waived.map((name) => h("span", { class: "muted" }, `${name} N/A`)),
  Object.entries(unjudged).map(([name, cause]) => h("span", { class: "muted", title: cause }, `${name} no score`)),
];

export const reasons = ({ scores }) =>
  Object.entries(scores).map(([name, score]) => score.reason && h("div", {}, h("h3", {}, name), reason(score.reason)));

/** The scores of one turn or passage, which expand to show reasons and evidence. */
export function partView(name, { verdict, failed = {} }) {
  const part = verdict?.parts?.[name];
  return part && h("details", { class: "part" },
    h("summary", {}, h("strong", {}, name), scoreLine(part, failed[name])),
    h("div", { class: "stack" }, reasons(part), evidenceList(part.evidence ?? [], name)));
}

const headline = (name, value) =>
  h("div", { class: "spread" }, h("h2", {}, name), h("span", { class: "big" }, value));
const reason = (text) => text && h("div", { class: "text", dir: "auto" }, text);

// An item's own criterion has a name like c1, so its definition is shown with it.
const described = ({ own, definition, traits }) => [
  own && h("p", { dir: "auto" }, definition),
  traits.length > 0 && aside(traits.join(" · ")),
];

function scoreCard(name, { verdict, item, criteria, failed, points: scales, methods }) {
  const [score, points, human] = [verdict.scores[name], scales[name], item.human?.[name]];
  const fails = failed[""].includes(name);
  const odds = new Map(Object.entries(score.distribution));
  const scale = Object.keys(points).sort((a, b) => points[a] - points[b]);
  const labels = scale.length > 11 ? scale.filter((label) => odds.has(label)) : scale;
  const shares = labels.map((label) => ({ label, count: odds.get(label) ?? 0 }));
  return card(null,
    headline(name, scoreText(score.value, fails)),
    described(criteria[name]),
    h("div", { class: "row" },
      score.label && badge(score.label, fails ? "bad" : "good"),
      badge(methods[score.method]),
      human != null && badge(`people: ${typeof human === "number" ? number(human) : human}`),
      score.weak && badge("weak: no evidence informs it", "warn")),
    reason(score.reason),
    score.judged != null && aside(`The judge gave ${number(score.judged)} before fitting.`),
    score.interval && aside(`90% interval for what people would say: ${between(score.interval)}.`),
    score.method !== "check" && shares.some((share) => share.count) && bars(shares, { format: percent, short: true }));
}

function winnerCard({ verdict: { winner, p_a, reason: why, method, arrangements }, systems, methods }, human) {
  const [a, b] = ["a", "b"].map((side) => sideName(side, systems));
  return card(null,
    headline("Winner", sideName(winner, systems)),
    h("div", { class: "row" }, method && badge(methods[method]), human && badge(`people: ${sideName(human, systems)}`)),
    reason(why),
    bars([{ label: a, count: p_a }, { label: b, count: 1 - p_a }], { format: percent, short: true }),
    arrangements && table(["Arrangement", "Probability of the letter A"],
      Object.entries(arrangements).map(([name, p]) => [name, number(p)])));
}

const orderCard = ({ verdict, systems }) =>
  card("Order, best first, with mean ranks",
    h("div", { class: "stack" }, bestFirst(verdict.scores).map(([id, score]) =>
      h("div", {},
        headline(sideName(id, systems), number(score.value)),
        score.weak && badge("weak: no evidence informs it", "warn"),
        reason(score.reason)))));

/** A panel's votes. Those of a cascade are shown by stage, each with what became of them. */
function votesCard({ verdict: { votes = {}, missing = {}, disagreement }, stages, systems, layout }) {
  function row(judge) {
    if (Object.hasOwn(missing, judge)) return [judge, "–", `missing: ${missing[judge]}`];
    const vote = votes[judge];
    const said = h("summary", {}, outcome(vote, systems, layout.sides[0].name !== ""));
    return [judge, number(vote.weight), h("details", {}, said, reason(vote.reason), vote.scores && reasons(vote))];
  }

  const asked = Object.keys({ ...votes, ...missing });
  const votesOf = (judges) => judges.length > 0 && table(["Judge", "Weight", "Vote"], judges.map(row));
  const stage = ({ number: place, judges, decides, outcome: words }) =>
    h("div", { class: "stage" },
      h("h3", {}, `Stage ${place}: ${judges.join(", ")} `, decides && badge("its votes make the verdict")),
      h("p", { class: "small" }, words),
      votesOf(judges.filter((judge) => asked.includes(judge))));
  return card("Votes",
    stages.length > 0 ? h("div", { class: "stack" }, stages.map(stage)) : votesOf(asked),
    disagreement != null && Object.keys(votes).length > 1 && aside(`Disagreement among all votes: ${number(disagreement)}, on a scale of 0 to 1.`));
}
