// One item: its texts, verdict and trace, and a chat about it. The URL has the filter of the list that it is in.

import { chatPanel } from "./chat-panel.js";
import { fill, get, h, problem, shortcuts } from "./dom.js";
import { PAGE_SIZE } from "./item-list.js";
import { card, count, folded, follow, itemLink, runApi, runLink, title } from "./components.js";
import { address, changed, linkTo } from "./navigation.js";
import { markOpened } from "./review-page.js";
import { timeline } from "./timeline.js";
import { itemView } from "./verdict.js";

const withoutPictures = (_, value) => (typeof value === "string" && /^data:\S{200}/.test(value) ? `${value.slice(0, 40)}…` : value);

export async function itemPage(root, run, id) {
  const list = address();
  const load = () => get(`${runApi(run)}/item?${changed(list, { id })}`);
  let data = await load();
  markOpened(run, id);
  const { place, total, systems } = data;
  const step = (label, key, to) =>
    to == null ? null : h("a", { class: "button", href: linkTo(itemLink(run, to), list) }, label, " ", h("kbd", {}, key));
  const [previous, next] = [step("Previous", "k", data.previous), step("Next", "j", data.next)];
  const inList = place == null ? {} : { offset: place - (place % PAGE_SIZE) || "", at: id };
  const back = h("a", { href: linkTo(runLink(run), changed(list, inList)), title: "Back to the list (u)" }, run);
  const others = h("a", { class: "button", href: `${runLink(run)}/inputs?${new URLSearchParams({ item: id })}` }, "Side by side");
  const [about, body, chat] = [h("span"), h("div", { class: "stack" }), h("div", { class: "stack" })];
  let chatOpened;

  function draw() {
    others.hidden = !data.has_other_systems;
    const { usage } = data.verdict;
    const spent = `${count(usage.requests, "request")}, ${count(usage.input_tokens + usage.output_tokens, "token")}`;
    const where = place != null && `${count(place + 1)} of ${count(total)}`;
    fill(about, [Object.values(systems).join(" against "), spent, where].filter(Boolean).join(" · "));
    fill(body, itemView(data), timeline(data.events),
      card(null, folded("The row as it was read", JSON.stringify(data.item, withoutPictures, 2))));
    if ("" in data.outputs && !data.pending) chatOpened ??= chatPanel(chat, run, id).catch((error) => fill(chat, problem(error)));
  }

  draw();
  fill(root, title([back, " / ", id], about, others, previous, next), h("div", { class: "stack" }, body, chat));
  shortcuts(root, { j: () => next?.click(), k: () => previous?.click(), u: () => back.click() });
  // A redraw closes what the reader has opened, so it waits for a change to this item.
  const shown = ({ verdict, item, has_other_systems: hasOthers }) => JSON.stringify([verdict, item, hasOthers]);
  follow(root, [run], async () => {
    const before = shown(data);
    data = await load();
    if (shown(data) !== before) draw();
  });
}
