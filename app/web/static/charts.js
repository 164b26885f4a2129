// Charts. Each also gives its numbers as text.

import { h } from "./dom.js";
import { between, count, number } from "./components.js";

export const extent = (values) => [Math.min(...values), Math.max(...values)];
const share = (value, [low, high]) => (high > low ? Math.min(1, Math.max(0, (value - low) / (high - low))) : 0.5);
const css = (part) => `${part * 100}%`;

/** Bars of `{label, count, result, filter}`. With a `picker`, each that has items is a button that sets or clears its filter. */
export function bars(entries, { format = count, picker, short } = {}) {
  const most = Math.max(...entries.map((entry) => entry.count)) || 1;
  const bar = (entry) => {
    const name = `${entry.label}: ${format(entry.count)}`;
    const isButton = picker && entry.count > 0;
    const role = isButton
      ? { type: "button", "aria-pressed": picker.isPicked(entry.filter), onclick: () => picker.pick(entry.filter) }
      : { role: "img" };
    const height = `${(entry.count / most) * (short ? 32 : 84)}px`;
    return h(isButton ? "button" : "div", { ...role, class: entry.result === "failed" && "worse", title: name, "aria-label": name },
      h("span", { class: "column" }, entry.count > 0 && format(entry.count), h("i", { style: { height } })),
      entry.label);
  };
  return h("div", { class: short ? "bars short" : "bars" }, entries.map(bar));
}

/** Draws an interval and a point on the scale `range`. Either may be null. */
export function track(range, interval, value) {
  const [from, to] = (interval ?? []).map((end) => share(end, range));
  return h("span", { class: "track", "aria-hidden": true },
    range[0] < 0 && range[1] > 0 && h("span", { class: "zero", style: { left: css(share(0, range)) } }),
    interval && h("span", { class: "range", style: { left: css(from), width: css(to - from) } }),
    value != null && h("span", { class: "dot", style: { left: css(share(value, range)) } }));
}

export const estimate = (value, interval, range, format = number) =>
  h("div", {},
    h("div", { class: "estimate" }, h("strong", {}, format(value)), track(range, interval, value)),
    h("div", { class: "muted small" }, between(interval)));

/**
 * Means with intervals on the scale `range`, as `{place, label, mean, interval, isPartial, mark}`. `place` counts
 * from 0 to `places`. A point with a `mark` has a dashed line before it, and is not joined to the one before.
 */
export function trend(points, places, range, name) {
  const step = 500 / places;
  const x = ({ place }) => 50 + step * (place + 0.5);
  const y = (value) => 160 - 136 * share(value, range);
  const ticks = new Set([range[0], (range[0] + range[1]) / 2, range[1]]);
  const radius = Math.max(1.5, Math.min(4, step / 3));
  const hasRoom = (at) => !points.slice(at + 1).some((next) => next.mark && x(next) - x(points[at]) < 7 * points[at].mark.length);
  const draw = (point, at) => {
    const [before, left] = [points[at - 1], x(point) - step / 2];
    return h("g", {}, h("title", {}, point.label),
      point.mark && h("line", { class: "break", x1: left, x2: left, y1: 6, y2: 166 }),
      point.mark && hasRoom(at) && h("text", { class: "mark", x: left + 4, y: 14 }, point.mark),
      point.mean != null && [
        !point.mark && before?.mean != null && h("line", { class: "join", x1: x(before), y1: y(before.mean), x2: x(point), y2: y(point.mean) }),
        point.interval && h("line", { class: "interval", x1: x(point), x2: x(point), y1: y(point.interval[0]), y2: y(point.interval[1]), "stroke-width": radius }),
        h("circle", { class: point.isPartial && "partial", cx: x(point), cy: y(point.mean), r: radius }),
      ]);
  };
  return h("svg", { class: "trend", viewBox: "0 0 560 172", role: "img", "aria-label": name },
    [...ticks].map((tick) => [h("line", { x1: 50, x2: 550, y1: y(tick), y2: y(tick) }), h("text", { x: 4, y: y(tick) + 4 }, number(tick))]),
    points.map(draw));
}

/** A scatter plot of people's labels (x) and the judge's scores (y). A dot's area is its number of items. */
export function scatter(dots, scale) {
  const range = extent([...scale, ...dots.flatMap(([label, score]) => [label, score])]);
  const x = (value) => 52 + 216 * share(value, range);
  const y = (value) => 232 - 216 * share(value, range);
  const most = Math.max(...dots.map((dot) => dot[2]), 12);
  const [low, high] = range;
  const ticks = [0, 1, 2, 3, 4].map((step) => Number((low + ((high - low) * step) / 4).toPrecision(3)));
  return h("svg", { class: "scatter", viewBox: "0 0 284 280", role: "img", "aria-label": "Scores against labels" },
    ticks.map((tick) => [
      h("line", { x1: x(tick), x2: x(tick), y1: y(low), y2: y(high) }),
      h("line", { x1: x(low), x2: x(high), y1: y(tick), y2: y(tick) }),
      h("text", { x: x(tick), y: 256 }, tick),
      h("text", { x: 30, y: y(tick) + 4 }, tick),
    ]),
    h("line", { class: "equal", x1: x(low), y1: y(low), x2: x(high), y2: y(high) }),
    dots.map(([label, score, items]) =>
      h("circle", { cx: x(label), cy: y(score), r: Math.max(2, 13 * Math.sqrt(items / most)) })),
    h("text", { x: 160, y: 274 }, "people"),
    h("text", { transform: "translate(11 124) rotate(-90)" }, "judge"));
}
