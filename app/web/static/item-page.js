// One item: its texts, verdict and trace, and a chat about it.

import { chatPanel } from "./chat.js";
import { fill, get, h, shortcuts } from "./dom.js";
import { count, itemLink, runApi, runLink, title } from "./parts.js";
import { timeline } from "./timeline.js";
import { itemView } from "./verdict.js";

export async function itemPage(root, run, id) {
  const data = await get(`${runApi(run)}/item?${new URLSearchParams({ id })}`);
  const { item, verdict: { usage } } = data;
  const step = (label, key, to) =>
    to == null ? null : h("a", { class: "button", href: itemLink(run, to) }, label, " ", h("kbd", {}, key));
  const [previous, next] = [step("Previous", "k", data.previous), step("Next", "j", data.next)];
  const back = h("a", { href: runLink(run) }, run);
  const systems = [item.system, item.system_a, item.system_b].filter(Boolean).join(" against ");
  const spent = `${count(usage.requests, "request")}, ${count(usage.input_tokens + usage.output_tokens, "token")}`;
  const chat = h("div", { class: "stack" });
  fill(root,
    title([back, " / ", id], [systems, spent].filter(Boolean).join(" · "), previous, next),
    h("div", { class: "stack" }, itemView(data), timeline(data.events), chat));
  shortcuts(root, { j: () => next?.click(), k: () => previous?.click(), u: () => back.click() });
  if ("" in data.outputs) await chatPanel(chat, run, id);
}
