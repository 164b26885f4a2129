// The score input for one criterion. Its text box holds the answer, which is typed or filled by a click.

import { h } from "./dom.js";

export const NOT_APPLICABLE = "N/A";

const MOST_BUTTONS = 21;
const SCROLL_PIXELS = 40;
const NUMBER = /^-?\d+([.,]\d+)?$/;

/** `draft` is the judge's score and `saved` the reviewer's earlier value. With `isBlank`, the draft is not filled in. */
export function scale(criterion, draft, saved, isBlank) {
  const { name, definition, traits, optional, points, levels, spellings, keys, range, onchoice } = criterion;
  const choices = optional ? [...points, [NOT_APPLICABLE, NOT_APPLICABLE]] : points;
  const known = new Map([...(optional ? ["x", "na", "n/a"].map((text) => [text, NOT_APPLICABLE]) : []), ...spellings]);
  const starting = (text) => [...known].filter(([spelling]) => spelling.startsWith(text.toLowerCase()));
  const labelOf = (value) => choices.find((choice) => choice[1] === value)?.[0] ?? String(value);
  const nearest = (value) => points.reduce((a, b) => (Math.abs(b[1] - value) < Math.abs(a[1] - value) ? b : a));
  const pointOf = ({ label, value }) => (points.find((point) => point[0] === label) ?? nearest(value))[1];
  const drafted = draft === NOT_APPLICABLE ? draft : draft && pointOf(draft);
  const span = criterion.span ?? (range ? range.join(" to ") : points.map(([label]) => label).join(", "));

  /** The value of what is in the box, or undefined. The start of a word counts where it can mean only one point. */
  function value() {
    const text = box.value.trim().toLowerCase();
    if (known.has(text)) return known.get(text);
    if (NUMBER.test(text)) {
      const number = Number(text.replace(",", "."));
      return range && range[0] <= number && number <= range[1] ? number : undefined;
    }
    const meant = new Set(/^\p{L}/u.test(text) ? starting(text).map(([, it]) => it) : []);
    return meant.size === 1 ? [...meant][0] : undefined;
  }

  function show() {
    for (const [at, radio] of radios.entries()) radio.checked = choices[at][1] === value();
    box.ariaInvalid = box.value !== "" && value() === undefined;
  }

  function oninput() {
    show();
    onchoice?.(value());
  }

  function focus() {
    box.focus({ preventScroll: true });
    box.select();
    element.scrollIntoView({ block: "nearest" });
  }

  function put(chosen) {
    box.value = labelOf(chosen);
    oninput();
    focus();
  }

  const isUntouched = () => box.selectionStart === 0 && box.selectionEnd === box.value.length;
  const hasOneKey = () => /^[\dx]$/.test(box.value) && known.has(box.value) && keys.every((key) => key.length === 1);

  function onkeydown(event) {
    if (event.ctrlKey || event.altKey || event.metaKey) return;
    const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (down) {
      event.preventDefault();
      return scrollBy(0, down * SCROLL_PIXELS);
    }
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!by || !(isUntouched() || hasOneKey())) return;
    event.preventDefault();
    put((choices[choices.findIndex((choice) => choice[1] === value()) + by] ?? choices.at(by < 0 ? 0 : -1))[1]);
  }

  // The browser would drop the selection, and what is typed next would join the old score.
  function onmousedown(event) {
    event.preventDefault();
    focus();
  }

  const isEmpty = () => box.value.trim() === "";

  /** Returns the answer. An error names the `element` in which to show it. */
  function read() {
    if (value() !== undefined) return value();
    focus();
    const message = isEmpty() ? `Choose a score for ${name}.` : `'${box.value}' is not on the scale of ${name} (${span}).`;
    throw Object.assign(new Error(message), { element });
  }

  const start = saved ?? (isBlank ? null : drafted);
  const box = h("input", {
    class: "answer", "aria-label": `Score for ${name}`, autocomplete: "off", placeholder: range && span,
    value: start == null ? "" : labelOf(start), oninput, onkeydown, onmousedown, onfocus: () => onchoice?.(value()),
  });
  const radios = choices.map(([label, it]) =>
    h("input", { type: "radio", name: `score-${name}`, value: String(it), tabindex: -1, "aria-label": label, onclick: () => put(it) }));
  const point = ([label, it], at, _, key = keys[at] ?? "x") =>
    (points.length <= MOST_BUTTONS || it === NOT_APPLICABLE) &&
      h("label", { class: it === drafted && "drafted" }, radios[at], label, key !== label && [" ", h("kbd", {}, key)]);
  const element = h("fieldset", {},
    h("legend", {}, name),
    h("p", { class: "muted small" }, [definition, ...traits].filter(Boolean).join(" · ")),
    h("div", { class: "points" }, box, choices.map(point)),
    draft?.reason != null && h("p", { class: "draft" }, h("strong", {}, `Draft ${draft.label ?? draft.value.toFixed(2)}`), ` ${draft.reason}`),
    levels.map(([level, text]) => h("p", { class: "muted small" }, `${level}: ${text}`)));
  show();

  // A letter that starts or continues an answer is not treated as a shortcut.
  const starts = (letter) => starting(letter).length > 0;
  const takes = (letter) => starts(letter) || !(isUntouched() || NUMBER.test(box.value) || hasOneKey());
  return { name, element, read, isEmpty, focus, starts, takes };
}

/** The input for the first wrong step of a run with `count` steps. Its value 0 means that no step was wrong. */
export function stepScale(count, draft, saved, isBlank, onchoice) {
  const points = Array.from({ length: count + 1 }, (_, step) => [step ? String(step) : "none", step]);
  const keys = points.map(([, step]) => String(step));
  const criterion = {
    name: "First wrong step",
    definition: "The step at which the run first went wrong, or none. Leave it empty to give no answer.",
    traits: [], levels: [], points, keys, onchoice,
    spellings: [...points, ["0", 0]],
    span: `1 to ${count}, or none`,
  };
  const drafted = draft && { value: draft.step ?? 0, label: String(draft.step ?? "none"), reason: draft.reason };
  return scale(criterion, drafted, saved && (saved.step ?? 0), isBlank);
}
