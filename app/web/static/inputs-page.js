// The outputs of a run's systems, side by side for each input.

import { fill, get, h, shortcuts } from "./dom.js";
import { aside, badge, card, count, follow, idLink, itemLink, notice, overallText, runApi, runLink, title } from "./components.js";
import { address, changed, linkTo } from "./navigation.js";
import { blocksOf, blockView, textsCard } from "./texts.js";
import { reasons, scoreLine } from "./verdict.js";

const SIZE = 10;

export async function inputsPage(root, run) {
  const click = (key) => () => root.querySelector(`[data-key=${key}]`)?.click();
  shortcuts(root, { j: click("j"), k: click("k"), u: click("u") });
  let drawn;
  await follow(root, [run], async () => {
    const page = await get(`${runApi(run)}/inputs?${changed(address(), { size: SIZE })}`);
    // A redraw closes what the reader has opened, so it waits for a change on this page.
    if (drawn !== JSON.stringify(page) && root.isConnected) draw(root, run, page);
    drawn = JSON.stringify(page);
  });
}

function draw(root, run, { total, inputs }) {
  const query = address();
  const offset = Number(query.get("offset"));
  const to = (label, changes, key) => h("a", { class: "button", "data-key": key, href: linkTo(`${runLink(run)}/inputs`, changed(query, changes)) }, label);
  const previous = offset > 0 && to("Previous", { offset: Math.max(0, offset - SIZE) }, "k");
  const next = offset + SIZE < total && to("Next", { offset: offset + SIZE }, "j");
  const back = h("a", { href: runLink(run), "data-key": "u" }, run);
  const other = query.has("item") ? to("All inputs", { item: "" })
    : query.get("order") === "gap" ? to("Input order", { order: "", offset: "" }) : to("Widest gap first", { order: "gap", offset: "" });
  const about = inputs.length > 0 && `${count(offset + 1)} to ${count(offset + inputs.length)} of ${count(total, "input")}`;
  fill(root,
    title([back, " / side by side"], about, other),
    h("div", { class: "stack" },
      inputs.length ? inputs.map((answers) => inputCard(run, answers)) : card(null, aside("No input here was answered by two systems.")),
      h("div", { class: "row" }, previous, next)));
}

const content = ({ title: name, pieces }) => JSON.stringify([name, pieces.map((piece) => piece.text)]);
const unmarked = (block) => ({ ...block, pieces: block.pieces.map((piece) => ({ ...piece, marks: [] })) });

/** Shows the input that all systems share once. A system's own context is in its column. */
function inputCard(run, answers) {
  const items = answers.flatMap((each) => each.items);
  const given = items.map(({ layout }) => new Set(layout.sources.map(content)));
  const isShared = (block) => given.every((blocks) => blocks.has(content(block)));

  function answer({ id, layout, verdict, failed, pending, failure }, raw) {
    const own = layout.sources.filter((block) => !isShared(block));
    const fold = (name, children) => h("details", {}, h("summary", { class: "muted small" }, name), h("div", { class: "stack" }, children));
    return h("div", { class: "stack answer" },
      h("div", { class: "spread" }, idLink(itemLink(run, id), id), verdict.weighted != null && h("strong", {}, "overall ", overallText(verdict.weighted, verdict.failed_required?.length > 0))),
      pending ? h("div", {}, badge("pending")) : verdict.error && notice(`Unscored: ${verdict.error}`, "bad"),
      failure && notice(`The app failed: ${failure}`, "bad"),
      !verdict.error && h("div", { class: "row scores small" }, scoreLine(verdict, failed[""])),
      own.length > 0 && fold("What it alone was given", own.map((block) => blockView(block, raw))),
      layout.sides[0].blocks.map((block) => blockView(block, raw, verdict.first_wrong_step?.step)),
      !verdict.error && fold("Reasons", reasons(verdict)));
  }

  return textsCard(items.flatMap(({ layout }) => blocksOf(layout)), (raw) => [
    items[0].layout.sources.filter(isShared).map((block) => blockView(unmarked(block), raw)),
    h("div", { class: "grid" }, answers.map(({ system, items: own, more }) =>
      h("div", { class: "stack system" },
        h("h2", {}, system), own.map((item) => answer(item, raw)), more > 0 && aside(`And ${count(more, "more repeat")}.`)))),
  ]);
}
