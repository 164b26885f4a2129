// The form in which a reviewer scores one item, by mouse or by keyboard.

import { h } from "./dom.js";
import { button, field } from "./forms.js";
import { mayDiscard, warnWhile } from "./navigation.js";
import { NOT_APPLICABLE, scale, stepScale } from "./review-scale.js";

const given = (by, name) => (by?.not_applicable?.includes(name) ? NOT_APPLICABLE : by?.scores[name]);

// The second half of a double click would land on the next item.
const onlyOnce = (event) => event.detail > 1 && event.preventDefault();

/** `earlier` is this reviewer's own review. `save(answers)`, `withdraw()` and `move(by)` may fail, and the form then says why. */
export function scoreForm({ criteria, steps, verdict, earlier }, { notes, save, withdraw, move, showStep, isFirst, isBlank }) {
  const scales = criteria.map((criterion) =>
    scale(criterion, given(verdict, criterion.name), given(earlier, criterion.name), isBlank));
  const step = steps > 0 && stepScale(steps, verdict?.first_wrong_step, earlier?.first_wrong_step, isBlank, showStep);
  const inputs = step ? [...scales, step] : scales;
  const note = h("input", { value: earlier?.note ?? "" });
  const problem = h("p", { class: "notice bad problem", role: "alert" });
  let current = scales[0];

  /** Runs `action`, and shows its error at the input that it is about, or else above the buttons. */
  async function attempt(action) {
    try {
      await action();
    } catch (error) {
      problem.textContent = error.message;
      if (error.element) error.element.querySelector(".points").after(problem);
      else buttons.before(problem);
      problem.scrollIntoView({ block: "nearest" });
    }
  }

  async function submit() {
    const answers = scales.map(({ name, read }) => [name, read()]);
    await save({
      scores: Object.fromEntries(answers.filter(([, value]) => value !== NOT_APPLICABLE)),
      not_applicable: answers.flatMap(([name, value]) => (value === NOT_APPLICABLE ? [name] : [])),
      first_wrong_step: step && !step.isEmpty() ? { step: step.read() || null } : null,
      note: note.value,
    });
  }

  const [skip, back] = [1, -1].map((by) => () => mayDiscard() && attempt(() => move(by)));
  const letters = { n: ["note", () => note.focus()], s: ["skip", skip], b: ["back", back] };

  // This listens on the document, since a click on the texts moves the focus out of the form.
  function onkeydown(event) {
    if (!form.isConnected) return document.removeEventListener("keydown", onkeydown);
    const { key, target } = event;
    // A held Enter would accept items that nobody has read.
    if (key === "Enter" && event.repeat) return event.preventDefault();
    if (target === note || event.ctrlKey || event.metaKey || event.altKey) return;
    if (key === "Enter" && !target.closest("a, button, summary")) {
      event.preventDefault();
      return form.requestSubmit();
    }
    if (!/^\S$/u.test(key)) return;
    if (!target.matches(".answer")) current.focus();
    if (!Object.hasOwn(letters, key) || current.takes(key)) return;
    event.preventDefault();
    letters[key][1]();
  }

  const hints = h("p", { class: "muted small keys" });

  function onfocusin({ target }) {
    current = inputs.find(({ element }) => element.contains(target)) ?? current;
    const free = Object.entries(letters).filter(([key]) => !current.starts(key)).map(([key, [does]]) => [key, does]);
    const all = [["0–9", "score"], ["Tab", "next"], ["Enter", "save"], ...free];
    hints.replaceChildren(...all.map(([key, does]) => h("span", {}, h("kbd", {}, key), ` ${does}`)));
  }

  function onsubmit(event) {
    event.preventDefault();
    attempt(submit);
  }

  const buttons = h("div", { class: "row" },
    h("button", { class: "primary", onclick: onlyOnce }, "Save and next"), button("Skip", skip), !isFirst && button("Back", back),
    earlier && button("Withdraw", () => attempt(withdraw)));
  const form = h("form", { class: "card sheet beside", onsubmit, onfocusin, oninput: () => problem.replaceChildren() },
    notes, inputs.map(({ element }) => element), field("Note", note), problem, buttons, hints);
  document.addEventListener("keydown", onkeydown);

  const typed = () => JSON.stringify([...form.querySelectorAll(".answer"), note].map(({ value }) => value));
  function markSaved() {
    const saved = typed();
    warnWhile(() => form.isConnected && typed() !== saved);
  }

  markSaved();
  return { form, markSaved, focus: () => scales[0].focus() };
}
