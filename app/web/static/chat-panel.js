// A conversation with the run's judge about the open item. The server stores it, so a reload keeps it.

import { get, h, problem } from "./dom.js";
import { contentsView } from "./evidence.js";
import { button, submit } from "./forms.js";
import { markedText } from "./highlights.js";
import { aside, card, runApi } from "./components.js";
import { pageSignal } from "./navigation.js";

const BROKEN_OFF = "The reply broke off, as the viewer stopped or failed. Its terminal has the cause.";

export async function chatPanel(root, run, itemId) {
  const left = pageSignal();
  const chat = await get(`${runApi(run)}/chat?${new URLSearchParams({ item: itemId })}`);
  const log = h("div", { class: "turns", role: "log" });
  for (const turn of chat.turns) turn.lines.forEach(addTurn(log, turn.asked).take);
  if (chat.refusal && chat.turns.length === 0) return root.append(aside(chat.refusal));
  const form = chat.refusal ? aside(chat.refusal) : chatForm(log, run, itemId, chat.session, left);
  root.append(h("div", { class: "chat" }, card("Ask the judge", log, form)));
}

function chatForm(log, run, itemId, session, left) {
  let asking = null;
  // A message is kept in the browser until it has its answer, so leaving the page never loses it.
  const unsentKey = JSON.stringify(["unsent", run, itemId]);
  const keepUnsent = (text) => (text ? localStorage.setItem(unsentKey, text) : localStorage.removeItem(unsentKey));
  const input = h("textarea", {
    "aria-label": "Message to the judge",
    placeholder: "Ask why, or dispute a claim",
    value: localStorage.getItem(unsentKey),
    oninput: () => keepUnsent(input.value),
    onkeydown(event) {
      if (event.key === "Escape") asking?.abort();
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      form.requestSubmit();
    },
  });
  const send = h("button", { class: "primary" }, "Send");
  const stop = button("Stop", () => asking?.abort(), { hidden: true });
  const restart = button("New chat", startAgain, { hidden: !session, title: "`amicus chat --list` still has this one" });

  function startAgain() {
    session = null;
    log.replaceChildren();
    working(false);
  }

  function working(now) {
    // A button that is hidden or disabled drops the focus.
    if (form.contains(document.activeElement)) input.focus({ preventScroll: true });
    send.disabled = now;
    stop.hidden = !now;
    restart.hidden = now || !session;
    log.setAttribute("aria-busy", now);
  }

  /** Runs `change`, and keeps the end of the chat in view unless the user has scrolled away from it. */
  function atEnd(change) {
    const { top, bottom } = form.getBoundingClientRect();
    change();
    if (top < innerHeight && bottom > 0) form.scrollIntoView({ block: "nearest" });
  }

  async function ask(text, reply) {
    const signal = AbortSignal.any([asking.signal, left]);
    for await (const line of lines(await submit(`${runApi(run)}/chat`, { item: itemId, text, session }, signal))) {
      if (line.kind === "error") throw new Error(line.error);
      atEnd(() => reply.take(line));
      if (line.kind === "answer") return void (session = line.session);
    }
    throw new Error(BROKEN_OFF);
  }

  async function onsubmit(event) {
    event.preventDefault();
    const text = input.value.trim();
    if (!text || asking) return;
    input.value = "";
    input.focus();
    const reply = addTurn(log, text);
    form.scrollIntoView({ block: "nearest" });
    asking = new AbortController();
    working(true);
    try {
      await ask(text, reply);
      keepUnsent(input.value);
    } catch (error) {
      atEnd(() => (asking.signal.aborted ? reply.step("Stopped.") : reply.element.append(problem(error))));
      input.value ||= text;
    }
    asking = null;
    working(false);
  }

  const form = h("form", { class: "controls", onsubmit }, input,
    h("div", { class: "row" }, send, stop, restart,
      h("span", { class: "muted small" }, "Asks the run's judge. The stored verdict stays as it is.")));
  return form;
}

/** Yields a response's JSON Lines. It ends early if the connection breaks. */
async function* lines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const read = () => reader.read().catch(() => ({ done: true }));
  let rest = "";
  for (let chunk = await read(); !chunk.done; chunk = await read()) {
    const parts = (rest + chunk.value).split("\n");
    rest = parts.pop();
    for (const part of parts) yield JSON.parse(part);
  }
}

/** Adds the user's message to `log`, and returns the reply, which `take` builds from the server's lines. */
function addTurn(log, asked) {
  const element = h("div", { class: "turn" });
  log.append(h("div", { class: "turn mine" }, asked), element);
  let words = null, latest = null;
  const paragraph = () => (latest = words ??= element.appendChild(h("p", {})));

  function step(text) {
    words = null;
    element.append(h("p", { class: "step" }, text));
  }

  function take(line) {
    if (line.kind === "text") paragraph().append(line.text);
    // Discard the text of a failed attempt.
    if (line.kind === "retry") words?.remove();
    if (line.step) step(line.step);
    if (line.evidence) element.append(contentsView(line.evidence));
    if (line.kind !== "answer") return;
    // Checks run after the reply is written, so their steps may be below it already.
    const isShown = latest?.isConnected && latest.textContent.trim() === line.text.trim();
    (isShown ? latest : paragraph()).replaceWith(markedText(line));
    if (line.verdict) element.append(verdicts(line.stored, line.verdict));
  }

  return { element, step, take };
}

function verdicts(before, now) {
  if (now.status === "unscored") return h("p", { class: "notice bad problem" }, `No new verdict: ${now.error}`);
  const waived = (verdict) => verdict?.not_applicable ?? [];
  const names = new Set([before, now].flatMap((verdict) => [...Object.keys(verdict?.scores ?? {}), ...waived(verdict), ...Object.keys(verdict?.unjudged ?? {})]));
  const cell = (verdict, name, score = verdict?.scores[name]) =>
    h("td", {}, score ? (score.label ?? score.value.toFixed(2)) : waived(verdict).includes(name) ? "N/A" : "–");
  return h("table", { class: "verdicts" },
    h("thead", {}, h("tr", {}, ...["Criterion", "Before", "Now"].map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", {}, ...[...names].map((name) =>
      h("tr", {}, h("th", { scope: "row" }, name), cell(before, name), cell(now, name)))));
}
