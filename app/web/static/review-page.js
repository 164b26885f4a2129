// The review queue: a person accepts or corrects the judge's draft scores or winners, an item at a time.

import { fill, get, h, showError } from "./dom.js";
import { evidenceCard, withFindingSelection } from "./evidence.js";
import { button, field, submit } from "./forms.js";
import { aside, badge, count, runApi, runLink } from "./components.js";
import { address, mayDiscard, remember } from "./navigation.js";
import { scoreForm } from "./review-form.js";
import { itemTexts } from "./texts.js";
import { outcome, partView } from "./verdict.js";

const QUIET_MS = 350;
const INPUT_EVENTS = ["keydown", "click"];

const openedKey = (run, id) => JSON.stringify(["opened", run, id]);
const hasOpened = (run, id) => localStorage.getItem(openedKey(run, id)) != null;

/** An item's own page shows its verdict, so a review of it in this browser is no longer blind. */
export const markOpened = (run, id) => localStorage.setItem(openedKey(run, id), "");

export async function reviewPage(root, run) {
  const page = h("div", { class: "review" });
  fill(root, h("h1", {}, "Review ", h("a", { href: runLink(run) }, run)), page);
  const query = address();
  if (query.has("reviewer")) await reviewQueue(page, run, query.get("reviewer"), query.has("blind"), query.get("item"));
  else signIn(page, run);
}

function signIn(page, run) {
  const name = h("input", { required: true, value: localStorage.getItem("reviewer") ?? "" });
  const blind = h("input", { type: "checkbox", checked: localStorage.getItem("blind") === "true" });
  const problem = h("p", { class: "notice bad problem", role: "alert" });

  function onsubmit(event) {
    event.preventDefault();
    localStorage.setItem("reviewer", name.value.trim());
    localStorage.setItem("blind", blind.checked);
    reviewQueue(page, run, name.value.trim(), blind.checked).catch((error) => fill(problem, error.message));
  }

  fill(page,
    h("form", { class: "card sheet narrow", onsubmit },
      h("p", {}, "The judge's least certain items come first, mixed with a random share. ",
        "Your scores are stored beside its verdicts, under your name."),
      field("Your name", name),
      h("label", { class: "tick" }, blind, "Blind: score without seeing the draft or its evidence"),
      problem,
      h("div", { class: "row" }, h("button", { class: "primary" }, "Start"))));
  name.focus();
}

/** Runs the review queue, starting at the item `first`. Reviewed items come first, so Back leads to them. */
async function reviewQueue(page, run, reviewer, blind, first) {
  const api = runApi(run);
  const entries = [];
  const pause = inputPause(page);
  let done, hasPairs;

  /** Fetches the queue, and adds the items that were judged since the last fetch. */
  async function fetchQueue() {
    const queue = await get(`${api}/queue?${new URLSearchParams({ reviewer })}`);
    const known = new Set(entries.map(({ id }) => id));
    hasPairs = queue.pairs;
    done = new Map(queue.done.map((review) => [review.item, review]));
    for (const entry of [...queue.done.map(({ item, random }) => ({ id: item, random })), ...queue.entries]) {
      if (!known.has(entry.id)) entries.push(entry);
    }
  }

  const placeOf = (id) => entries.findIndex((entry) => entry.id === id);
  // A pair's id may name its systems.
  const nameOf = (id) => (hasPairs ? `Pair ${placeOf(id) + 1}` : id);
  const isOpen = ({ id }) => !done.has(id);

  function put(item, ...children) {
    if (!page.isConnected) return;
    remember({ reviewer, blind: blind ? 1 : "", item });
    fill(page, children, done.size > 0 && earlierReviews(done, nameOf, (id) => open(placeOf(id))));
    scrollTo(0, 0);
  }

  /** Runs `change`, if any, and then shows the item at `place`. Input is ignored meanwhile. */
  async function show(place, change) {
    if (place < 0) return;
    let data, hasTyped;
    pause.start();
    try {
      await change?.();
      if (place >= entries.length) await fetchQueue();
      data = await (place < entries.length ? load(entries[place].id) : get(api));
    } finally {
      hasTyped = await pause.end();
    }
    if (place < entries.length) draw(place, data, hasTyped);
    else finish(data);
  }

  const open = (place) => mayDiscard() && show(place).catch(showError);

  async function load(id) {
    const data = await get(`${api}/review?${new URLSearchParams({ id, blind, reviewer })}`);
    if (!blind) await submit(`${api}/seen`, { item: id, reviewer });
    return data;
  }

  function draw(place, data, hasTyped) {
    if (!page.isConnected) return;
    const { id, random } = entries[place];
    const { verdict } = data;
    const texts = itemTexts(data, (name) => partView(name, data));
    const isBlind = () => blind && !data.seen && !hasOpened(run, id);

    async function store(answers) {
      const query = new URLSearchParams({ replaces: data.earlier?.created ?? "" });
      const response = await submit(`${api}/reviews?${query}`, { ...answers, item: id, random, reviewer, blind: isBlind() });
      data.earlier = await response.json();
      if (page.isConnected) markSaved();
      if (data.earlier) done.set(id, data.earlier);
      else done.delete(id);
    }

    const notes = [
      hasTyped && aside("What you typed while this item was loading was ignored. Give its scores now."),
      verdict?.error && aside(`No draft: ${verdict.error}`),
    ];
    const { form, focus, markSaved } = scoreForm(data, {
      notes,
      save: (answers) => show(place + 1, () => store(answers)),
      withdraw: () => show(place, () => store({ scores: {}, withdrawn: true })),
      move: (by) => show(place + by),
      showStep: (step) => showStep(texts, step),
      isFirst: place === 0,
      isBlank: hasTyped,
    });
    put(id,
      h("div", { class: "row heading" },
        h("h2", {}, nameOf(id)),
        random ? badge("Random sample") : badge("Least certain", "plain"),
        blind && badge(isBlind() ? "Blind" : "Not blind: you have seen its draft", "plain"),
        data.earlier && badge("Reviewed: saving corrects it", "good"),
        h("span", { class: "muted small" }, `${place + 1} of ${entries.length} · ${reviewer}`)),
      withFindingSelection(h("div", { class: "split" }, h("div", { class: "stack" }, texts, evidenceCard(verdict?.evidence ?? [])), form)));
    focus();
    scrollTo(0, 0);
  }

  function finish({ decided, items }) {
    const skipped = entries.filter(isOpen).length;
    const left = [
      skipped > 0 && `${count(skipped, "skipped item")} left.`,
      decided < items && `${count(items - decided, "item")} not yet judged.`,
    ].filter(Boolean);
    const onward = [
      skipped > 0 && button("Review what is left", () => open(entries.findIndex(isOpen)), { class: "primary" }),
      decided < items && button("Look again", () => open(entries.length)),
      h("a", { href: runLink(run) }, "Back to the run"),
    ].filter(Boolean);
    put("", h("div", { class: "card sheet narrow" },
      h("p", { role: "status" }, `${left.join(" ") || "End of the queue."} ${count(done.size, "review")} saved.`),
      h("div", { class: "row" }, onward, entries.length > 0 && button("Back", () => open(entries.length - 1)))));
    onward[0].focus();
  }

  await fetchQueue();
  await show([placeOf(first), entries.findIndex(isOpen), entries.length].find((place) => place >= 0));
}

/** Outlines the step that the reviewer names, so that they see what they chose. */
function showStep(texts, step) {
  for (const node of texts.querySelectorAll("[data-step]")) node.classList.toggle("named", node.dataset.step === String(step));
  texts.querySelector(".named")?.scrollIntoView({ block: "nearest" });
}

function earlierReviews(done, nameOf, open) {
  const list = h("div");
  const line = (review) =>
    h("div", { class: "row" },
      button(nameOf(review.item), () => open(review.item), { class: "link name" }),
      h("span", { class: "muted small" }, review.winner ?? outcome(review)));
  return h("details", { class: "card earlier", ontoggle: () => fill(list, [...done.values()].toReversed().map(line)) },
    h("summary", {}, `Correct an earlier review (${count(done.size)})`), list);
}

/** Ignores keys and clicks between one item and the next, so that none lands on an item that nobody has seen. */
function inputPause(page) {
  let [last, hasTyped] = [0, false];

  function ignore(event) {
    const isOurs = event.key ? /^(.|Enter|Tab|Backspace)$/u.test(event.key) : page.contains(event.target);
    if (!isOurs || !page.isConnected || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    last = performance.now();
    hasTyped ||= event.key?.length === 1;
  }

  function start() {
    if (page.ariaBusy === "true") return;
    [page.ariaBusy, last, hasTyped] = ["true", performance.now(), false];
    for (const name of INPUT_EVENTS) document.addEventListener(name, ignore, true);
  }

  /** Waits until the input has stopped for a moment. Returns whether any typed character was ignored. */
  async function end() {
    const left = () => last + QUIET_MS - performance.now();
    while (left() > 0) await new Promise((resolve) => setTimeout(resolve, left()));
    for (const name of INPUT_EVENTS) document.removeEventListener(name, ignore, true);
    page.ariaBusy = "false";
    return hasTyped;
  }

  return { start, end };
}
