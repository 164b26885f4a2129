// One run, kept up to date while it goes.

import { fill, get, h, problem } from "./dom.js";
import { itemList } from "./item-list.js";
import { agreementCards, overviewCards } from "./overview.js";
import { aside, card, describeRun, folded, poll, progress, runApi, runLink, title } from "./parts.js";

export async function runPage(root, run) {
  let heading = await get(runApi(run));
  const { kind, plan } = heading.manifest;
  const list = itemList(heading);
  const status = h("span", { class: "muted" }, progress(heading));
  const [trouble, overview, agreement] = [0, 1, 2].map(() => h("div", { class: "stack" }));
  fill(overview, card(null, aside("Adding up the run…")));
  fill(root,
    title(run, describeRun(heading), status,
      kind === "score" && h("a", { class: "button", href: `${runLink(run)}/review` }, "Review")),
    h("div", { class: "stack" }, trouble, overview, list.root, agreement, plan && card(null, folded("The judge's plan", plan))));

  function pick(filter) {
    list.filter(filter);
    list.root.scrollIntoView();
  }

  let summed;
  async function addUp() {
    const { revision } = heading;
    if (summed === revision) return;
    const found = await get(`${runApi(run)}/overview`);
    fill(overview, overviewCards(heading, found, pick));
    const { systems, leaderboard } = found.summary;
    if (kind !== "rank") list.offerSystems(systems ? Object.keys(systems) : leaderboard.map((row) => row.system));
    if (kind === "score" && root.isConnected) fill(agreement, agreementCards(heading, await get(`${runApi(run)}/agreement`)));
    summed = revision;
  }

  async function follow() {
    const before = heading;
    heading = await get(runApi(run));
    fill(trouble);
    fill(status, progress(heading));
    if (heading.revision !== before.revision) await list.refresh();
  }

  // The figures read every item, so the list comes first and never waits for them.
  const show = (error) => fill(trouble, problem(error));
  await list.refresh();
  poll(root, () => follow().catch(show));
  await addUp().catch((error) => fill(overview, problem(error)));
  poll(root, () => addUp().catch((error) => fill(overview, problem(error))));
}
