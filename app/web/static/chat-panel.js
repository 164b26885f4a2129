// A conversation with the run's judge about the open item.

import { h } from "./dom.js";
import { contentsView } from "./evidence.js";
import { button, submit } from "./forms.js";
import { runApi } from "./components.js";
import { pageSignal } from "./navigation.js";

export function chatPanel(root, run, itemId) {
  let session = null;
  let asking = null;
  const left = pageSignal();
  const log = h("div", { class: "turns", role: "log" });
  const input = h("textarea", {
    "aria-label": "Message to the judge",
    placeholder: "Ask why, or dispute a claim",
    onkeydown(event) {
      if (event.key === "Escape") asking?.abort();
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      form.requestSubmit();
    },
  });
  const send = h("button", { class: "primary" }, "Send");
  const stop = button("Stop", () => asking?.abort(), { hidden: true });

  function working(now) {
    // A button that is hidden or disabled drops the focus.
    if (form.contains(document.activeElement)) input.focus({ preventScroll: true });
    send.disabled = now;
    stop.hidden = !now;
    log.setAttribute("aria-busy", now);
  }

  async function onsubmit(event) {
    event.preventDefault();
    const text = input.value.trim();
    if (!text || asking) return;
    input.value = "";
    input.focus();
    const reply = replyView();
    log.append(h("div", { class: "turn mine" }, text), reply.element);
    asking = new AbortController();
    working(true);
    try {
      const response = await submit(`${runApi(run)}/chat`, { item: itemId, text, session }, AbortSignal.any([asking.signal, left]));
      for await (const line of lines(response.body.pipeThrough(new TextDecoderStream()).getReader())) {
        if (line.kind === "error") throw new Error(line.error);
        if (line.kind === "answer") session = line.session;
        reply.take(line);
        log.scrollTop = log.scrollHeight;
      }
    } catch (error) {
      if (asking.signal.aborted) reply.step("Stopped.");
      else reply.element.append(h("p", { class: "notice bad problem", role: "alert" }, error.message));
      input.value ||= text;
    }
    asking = null;
    working(false);
    log.scrollTop = log.scrollHeight;
  }

  const form = h("form", { class: "controls", onsubmit }, input,
    h("div", { class: "row" }, send, stop,
      h("span", { class: "muted small" }, "Asks the run's judge. The stored verdict stays as it is.")));
  root.append(h("section", { class: "card sheet chat" }, h("h2", {}, "Ask the judge"), log, form));
}

async function* lines(reader) {
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const parts = (rest + chunk.value).split("\n");
    rest = parts.pop();
    for (const part of parts) yield JSON.parse(part);
  }
}

function replyView() {
  const element = h("div", { class: "turn" });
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
    if (!isShown) paragraph().textContent = line.text;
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
