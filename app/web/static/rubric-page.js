// The rubric editor. Controls change the loaded rubric in place, so fields without a control are kept.

import { get, h } from "./dom.js";
import { button, field, submit } from "./forms.js";
import { mayDiscard, warnWhile } from "./navigation.js";

export async function rubricPage(root, start = "") {
  const opened = await get(`/api/rubric?${new URLSearchParams({ start })}`);
  const { rubric, file } = opened;
  let { stamp } = opened;
  const status = h("p", { class: "muted small", role: "status" });
  const problem = h("p", { class: "notice bad problem", role: "alert" });
  const cards = rubric.criteria.map((criterion) => card(criterion, showStatus));
  const list = h("div", { class: "stack" }, ...cards.map(({ element }) => element));
  const kept = () => cards.filter(({ state }) => state !== "deleted");

  const written = () => JSON.stringify([rubric.name, rubric.task, kept().map(({ criterion, levels }) => [criterion, levels])]);
  // `saved` is what the file holds or, if there is no file, what was last downloaded. `done` is the last success.
  let [saved, done, isSending] = [written(), null, false];
  warnWhile(() => written() !== saved);

  function showStatus() {
    const approved = `${kept().filter(({ state }) => state === "approved").length} of ${kept().length} criteria approved`;
    const latest = done?.version === written() ? done.message : approved;
    status.textContent = written() === saved ? latest : `Unsaved changes · ${latest}`;
  }

  function add() {
    const added = card({ name: "", definition: "", scale: "1-5", weight: 1, levels: {} }, showStatus);
    cards.push(added);
    list.append(added.element);
    added.become("approved");
    added.element.querySelector("input").focus();
  }

  /** Posts the rubric. `then(response, version)` returns the words for its success. */
  async function send(path, then) {
    if (isSending) return;
    for (const each of [problem, ...cards.map((card) => card.problem)]) each.textContent = "";
    const [sent, version] = [kept(), written()];
    [done, isSending] = [null, true];
    try {
      const open = sent.find(({ state }) => state === "open");
      if (open) throw new Error(`Approve, edit or delete '${open.criterion.name}' first.`);
      const criteria = sent.map((card) => card.read());
      done = { version, message: await then(await submit(path, { rubric: { ...rubric, criteria }, stamp }), version) };
    } catch (error) {
      problem.textContent = error.message;
      problem.scrollIntoView({ block: "nearest" });
      const placed = (error.problems ?? []).filter(({ criterion }) => sent[criterion]);
      for (const { criterion, message } of placed) sent[criterion].problem.append(`${message}\n`);
      sent[placed[0]?.criterion]?.element.querySelector("input").focus();
      sent[placed[0]?.criterion]?.problem.scrollIntoView({ block: "center" });
    }
    isSending = false;
    showStatus();
  }

  const save = () => send("/api/rubric", async (response, version) => {
    ({ stamp } = await response.json());
    saved = version;
    // From here on the editor opens the file, and no built-in rubric.
    choice.closest("label")?.remove();
    return `Saved to ${file}`;
  });

  const download = () => send("/api/rubric/file", async (response, version) => {
    if (!file) saved = version;
    const link = h("a", { href: URL.createObjectURL(await response.blob()), download: `${rubric.name}.yaml` });
    link.click();
    URL.revokeObjectURL(link.href);
    return `Downloaded ${link.download}`;
  });

  async function restart() {
    if (!mayDiscard()) return void (choice.value = opened.start);
    await rubricPage(root, choice.value);
    root.querySelector("select")?.focus();
  }

  const choice = h("select", { onchange: restart },
    ...opened.built_in.map((name) => h("option", { selected: name === opened.start }, name)));
  root.replaceChildren(h("div", { class: "rubric stack", oninput: showStatus, onclick: showStatus },
    h("div", { class: "row heading" }, h("h1", {}, "Rubric"), h("span", { class: "muted small" }, file ?? "")),
    h("div", { class: "stack" },
      h("div", { class: "card sheet" },
        h("div", { class: "fields" },
          field("Rubric name", bound("input", rubric, "name")),
          opened.start ? field("Start from", choice) : ""),
        field("Task", bound("textarea", rubric, "task")),
        rubric.criteria_from && h("p", { class: "muted small" }, `Each item adds its own criteria, from '${rubric.criteria_from}'.`),
        rubric.first_wrong_step && h("p", { class: "muted small" }, "The judge also names the first wrong step.")),
      list),
    h("div", { class: "card sheet bar" },
      problem,
      h("div", { class: "row" },
        file ? button("Save", save, { class: "primary" }) : "",
        button("Download", download, { class: file ? "" : "primary" }),
        button("Add criterion", add),
        button("Approve all", () => kept().forEach((card) => card.become("approved"))),
        status))));
  showStatus();
}

function bound(tag, object, key, props = {}) {
  const control = h(tag, { oninput: () => (object[key] = control.value), ...props });
  control.value = object[key];
  return control;
}

function tick(label, object, key, [off, on] = [false, true]) {
  const oninput = ({ target }) => (object[key] = target.checked ? on : off);
  return h("label", { class: "tick" }, h("input", { type: "checkbox", checked: object[key] === on, oninput }), label);
}

function card(criterion, changed) {
  const levels = Object.entries(criterion.levels).map(([point, text]) => ({ point, text }));
  const scale = h("input", {
    value: writeScale(criterion.scale),
    placeholder: "1-5, pass/fail, or poor, fair, good",
    oninput: () => (criterion.scale = readScale(scale.value)),
  });
  const title = h("h2", {});
  const tag = h("span", {});
  const problem = h("p", { class: "notice bad problem" });
  const approve = button("Approve", () => {
    become("approved");
    remove.focus();
  });
  const remove = button("Delete", () => become(self.state === "deleted" ? "approved" : "deleted"));
  const addLevel = button("Add level", () => {
    levels.push({ point: "", text: "" });
    const row = levelRow(levels.at(-1));
    addLevel.before(row);
    row.firstChild.focus();
  });

  function levelRow(level) {
    const row = h("div", { class: "level" },
      bound("input", level, "point", { "aria-label": "Point" }),
      bound("input", level, "text", { "aria-label": "What it looks like" }),
      button("Remove", () => {
        levels.splice(levels.indexOf(level), 1);
        row.remove();
        addLevel.focus();
        become("approved");
      }));
    return row;
  }

  const also = [
    criterion.check && `Decided by a check: ${JSON.stringify(criterion.check)}`,
    criterion.points != null && `Points: ${criterion.points}`,
    criterion.each && `Scored for each ${criterion.each}`,
    criterion.tools?.length && `Tools: ${criterion.tools.join(", ")}`,
    criterion.examples?.length && `Scored examples: ${criterion.examples.length}`,
  ];
  // Editing a criterion also approves it.
  const body = h("div", { class: "controls", oninput: () => become("approved") },
    h("div", { class: "fields" },
      field("Name", bound("input", criterion, "name")),
      field("Scale", scale),
      field("Weight", bound("input", criterion, "weight", { type: "number", min: "0", step: "any" }))),
    field("Definition", bound("textarea", criterion, "definition")),
    h("div", { class: "row" },
      tick("Lower is better", criterion, "better", ["higher", "lower"]),
      tick("Optional", criterion, "optional"),
      tick("Required", criterion, "required")),
    h("div", { class: "levels" }, h("span", { class: "muted small" }, "Levels"), ...levels.map(levelRow), addLevel),
    h("p", { class: "muted small" }, also.filter(Boolean).join(" · ")),
    problem);
  const element = h("section", { class: "card sheet criterion" },
    h("div", { class: "row heading" }, title, tag, h("div", { class: "row" }, approve, remove)), body);

  function draw() {
    title.textContent = criterion.name || "New criterion";
    tag.textContent = { open: "Not approved", approved: "Approved", deleted: "Deleted" }[self.state];
    tag.className = self.state === "approved" ? "badge" : "badge plain";
    approve.hidden = self.state !== "open";
    body.hidden = self.state === "deleted";
    remove.textContent = body.hidden ? "Restore" : "Delete";
  }

  function become(state) {
    self.state = state;
    draw();
    changed();
  }

  function read() {
    const written = levels.filter(({ point, text }) => point || text).map(({ point, text }) => [point.trim(), text]);
    const byPoint = Object.fromEntries(written);
    if (Object.keys(byPoint).length < written.length) {
      throw new Error(`Two levels of '${criterion.name}' describe the same point. Remove one.`);
    }
    return { ...criterion, levels: byPoint };
  }

  const self = { state: "open", criterion, levels, element, problem, become, read };
  draw();
  return self;
}

// Writes labels with their values, as `poor=0, good=2.5`, unless their order implies them. For `yes, no` it does not.
function writeScale(scale) {
  if (typeof scale === "string") return scale;
  const points = Object.entries(scale).sort(([, a], [, b]) => a - b);
  const areNumbers = points.every(([label, value]) => label === String(value));
  const areRanks = points.length > 2 && points.every(([label, value], rank) => value === rank && Number.isNaN(Number(label)));
  return points.map(([label, value]) => (areNumbers || areRanks ? label : `${label}=${value}`)).join(", ");
}

function readScale(text) {
  if (!text.includes("=")) return text;
  const points = text.split(",").map((part) => part.split("=").map((side) => side.trim()));
  return Object.fromEntries(points.map(([label, value]) => [label, value ?? null]));
}
