// A trace as a timeline. A step opens to show all that was sent or received.

import { track } from "./charts.js";
import { h } from "./dom.js";
import { argumentsView, resultView } from "./evidence.js";
import { badge, card, count, excerpt, folded, number } from "./components.js";
import { outcome } from "./verdict.js";

const json = (value) => h("pre", {}, JSON.stringify(value, null, 2));
const duration = (seconds) =>
  seconds < 1 ? `${Math.round(seconds * 1000)} ms`
  : seconds < 600 ? `${number(seconds, 1)} s` : `${count(Math.round(seconds / 60))} min`;

function resultLine({ findings, note, table, excerpts, printed }) {
  const parts = [
    findings.length > 0 && count(findings.length, "finding"),
    table && count(table.total_rows, "row"),
    excerpts && count(excerpts.length, "excerpt"),
    printed?.exit_code != null && `exit code ${printed.exit_code}`,
  ];
  return parts.filter(Boolean).join(", ") || note.slice(0, 200);
}

const findingLine = ({ note, text }) => h("p", { class: "muted small" }, note, text && `: “${text}”`);

// For each kind of event, a function that returns its badge, its summary line and its details.
const STEPS = {
  prompt: ({ model, tools, messages }) => [
    badge("prompt"),
    `to ${model}${tools.length ? `, offering ${tools.join(", ")}` : ""}`,
    messages.map(({ role, content }) => (role === "system" ? folded(role, content) : [h("h3", {}, role), h("pre", {}, content)])),
  ],
  reply: ({ source, reply: { usage, calls, text, reasoning, refusal, cut_short } }) => [
    source === "cache" ? badge("cache hit", "good") : badge("reply"),
    `${count(usage.input_tokens)} tokens in, ${count(usage.output_tokens)} out` +
      (calls.length ? `, calls ${calls.map((call) => call.name).join(", ")}` : "") + (cut_short ? ", cut short" : ""),
    [reasoning && folded("reasoning", reasoning), (text || refusal) && h("pre", {}, text || refusal), calls.map(json)],
  ],
  tool_call: ({ call }) => [
    badge("tool call"), call.name, typeof call.arguments === "string" ? json(call.arguments) : argumentsView(call.arguments),
  ],
  tool_result: ({ tool, evidence, error }) =>
    evidence
      ? [badge("result"), `${evidence.check ?? tool}: ${resultLine(evidence)}`, [resultView(evidence), evidence.findings.map(findingLine)]]
      : [badge("tool failed", "bad"), `${tool}: ${error}`, h("pre", {}, error)],
  retry: ({ cause }) => [badge("retry", "bad"), cause, h("pre", {}, cause)],
  wait: () => [badge("wait"), "for the rate limit"],
  verdict: ({ verdict }) =>
    verdict.error ? [badge("unscored", "bad"), verdict.error] : [badge("verdict", "good"), outcome(verdict)],
};

/** A retry is recorded as its pause begins, and every other step as it ends. */
const period = ({ kind, at, seconds = 0 }) => (kind === "retry" ? [at, at + seconds] : [at - seconds, at]);

export function timeline(events) {
  const times = events.flatMap(period);
  const whole = [Math.min(...times), Math.max(...times)];
  const step = (event) => {
    const [label, line, body] = STEPS[event.kind]?.(event) ?? [badge(event.kind), "", json(event)];
    const cells = [
      h("span", { class: "muted small" }, duration(period(event)[0] - whole[0])),
      label,
      excerpt(event.thread ? `${event.thread} · ${line}` : line),
      track(whole, period(event)),
      h("span", { class: "muted small" }, event.seconds != null && duration(event.seconds)),
    ];
    return h("li", {},
      body ? h("details", {}, h("summary", { class: "step" }, cells), body) : h("div", { class: "step" }, cells));
  };
  return events.length > 0 && card("Trace", h("ol", { class: "timeline" }, events.map(step)));
}
