// One run, kept up to date while it goes.

import { fill, get, h, problem, refill } from "./dom.js";
import { itemList, NO_BAR } from "./item-list.js";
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
  const status = h("span", { class: "muted" }, progress(heading));
  const sideBySide = h("a", { class: "button", href: `${runLink(run)}/inputs`, hidden: true }, "Side by side");
  const [trouble, figures, agreement] = [0, 1, 2].map(() => h("div", { class: "stack" }));
  fill(figures, card(null, aside("Adding up the run…")));
  fill(root,
    title(run, describeRun(heading), status, sideBySide,
      kind !== "rank" && h("a", { class: "button", href: `${runLink(run)}/review` }, "Review")),
    h("div", { class: "stack" }, trouble, figures, slices.root, list.root, agreement, plan && card(null, folded("The judge's plan", plan))));

  function narrow(filter) {
    list.filter(filter).then(() => list.root.scrollIntoView({ block: "nearest" }));
  }

  const picker = {
    isPicked: (filter) => Object.entries(filter).every(([name, value]) => (address().get(name) ?? "") === String(value)),
    pick: (filter) => (picker.isPicked(filter) ? list.filter(NO_BAR) : narrow({ ...NO_BAR, ...filter })),
  };

  function drawFigures() {
    if (overview) refill(figures, overviewCards(heading, overview, picker));
  }

  async function addUp() {
    overview = await get(`${runApi(run)}/overview`);
    if (!root.isConnected) return;
    drawFigures();
    const { systems, leaderboard } = overview.summary;
    list.offerSystems(systems ? Object.keys(systems) : leaderboard.map((row) => row.system));
    sideBySide.hidden = Object.keys(systems ?? {}).length < 2;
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
  const update = onChange(() => Promise.all([list.refresh(), addUp()]));
  const study = onChange(async () => {
    if (kind === "rank" || !overview) return;
    if (kind === "score") await slices.refresh(overview.fields);
    fill(agreement, agreementCards(heading, await get(`${runApi(run)}/agreement`)));
  });

  async function refreshHeading() {
    heading = await get(runApi(run));
    await update();
    fill(status, progress(heading));
    fill(trouble);
  }

  const show = (error) => fill(trouble, problem(error));
  await update().catch(show);
  const studied = study().catch(show);
  poll(root, () => refreshHeading().catch(show));
  studied.then(() => poll(root, () => study().catch(show)));
  // The slices are above the list, so its scroll position is known only once they are drawn.
  await slices.drawn();
  if (root.isConnected) list.resume();
}
