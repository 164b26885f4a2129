// One run, kept up to date while it goes.

import { fill, get, h, problem, refill } from "./dom.js";
import { appFailuresCard, gatesCard } from "./gates.js";
import { itemList, NO_FILTER } from "./item-list.js";
import { agreementCards, overviewCards } from "./overview.js";
import { aside, card, describeRun, folded, poll, progress, runApi, runLink, title } from "./components.js";
import { address } from "./navigation.js";
import { slicesCard } from "./slices.js";

export async function runPage(root, run) {
  let heading = await get(runApi(run));
  if (!root.isConnected) return;
  let overview;
  const { kind, plan } = heading.manifest;
  const list = itemList(heading, drawFigures);
  const slices = slicesCard(heading, list.filter, narrow);
  const status = h("span", { class: "muted" });
  const sideBySide = h("a", { class: "button", href: `${runLink(run)}/inputs`, hidden: true }, "Side by side");
  const review = h("a", { class: "button", href: `${runLink(run)}/review`, hidden: true }, "Review");
  const about = h("span");
  const [trouble, checks, figures, agreement] = [0, 1, 2, 3].map(() => h("div", { class: "stack" }));
  fill(figures, card(null, aside("Adding up the run…")));
  fill(root,
    title(run, about, status, sideBySide, review),
    h("div", { class: "stack" }, trouble, checks, figures, slices.root, list.root, agreement, plan && card(null, folded("The judge's plan", plan))));

  /** Lists the items that a figure counts. Any other filter is cleared, or the list would have fewer. */
  function narrow(filter) {
    list.filter({ ...NO_FILTER, ...filter }).then(() => list.root.scrollIntoView({ block: "nearest" }));
  }

  const picker = {
    isPicked: (filter) => Object.entries(filter).every(([name, value]) => (address().get(name) ?? "") === String(value)),
    pick: (filter) => (picker.isPicked(filter) ? list.filter(NO_FILTER) : narrow(filter)),
  };

  function drawTitle() {
    fill(about, describeRun(heading));
    fill(status, progress(heading));
    review.hidden = kind === "rank" || heading.decided === 0;
    list.root.hidden = heading.items + heading.removed === 0;
  }

  function drawFigures() {
    const empty = heading.calls ? "The outputs are graded once the app has answered every call." : "This run has no items.";
    if (overview) refill(figures, heading.items ? overviewCards(heading, overview, picker) : card(null, aside(empty)));
  }

  async function addUp() {
    overview = await get(`${runApi(run)}/overview`);
    if (!root.isConnected) return;
    drawFigures();
    list.offerChoices(overview, heading);
  }

  async function check() {
    const found = await get(`${runApi(run)}/checks`);
    refill(checks, gatesCard(found.gates), appFailuresCard(found));
  }

  /** Returns a function that runs `work` if the run has changed since `work` last succeeded. */
  function onChange(work) {
    let done;
    return async () => {
      const { revision } = heading;
      if (revision === done || !root.isConnected) return;
      await work();
      done = revision;
    };
  }

  // The list, the summary and the slower agreement figures load independently.
  const update = onChange(() => Promise.all([list.refresh(), addUp(), check()]));
  const study = onChange(async () => {
    if (kind === "rank" || !overview) return;
    if (kind === "score" && heading.items) await slices.refresh(overview.fields);
    slices.root.hidden ||= !heading.items;
    const hasSystems = Object.keys(overview.summary.systems ?? {}).length > 1;
    sideBySide.hidden = !hasSystems || (await get(`${runApi(run)}/inputs?size=1`)).total === 0;
    fill(agreement, agreementCards(heading, await get(`${runApi(run)}/agreement`)));
  });

  async function refreshHeading() {
    const before = JSON.stringify(heading.criteria);
    heading = await get(runApi(run));
    // A suite may run again in its folder with another rubric, which changes every part of the page.
    if (root.isConnected && JSON.stringify(heading.criteria) !== before) return location.reload();
    await update();
    drawTitle();
    fill(trouble);
  }

  const show = (error) => fill(trouble, problem(error));
  drawTitle();
  await update().catch(show);
  const studied = study().catch(show);
  poll(root, () => refreshHeading().catch(show));
  studied.then(() => poll(root, () => study().catch(show)));
  // The slices are above the list, so its scroll position is known only once they are drawn.
  await slices.drawn();
  if (root.isConnected) list.resume();
}
