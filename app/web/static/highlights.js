// Renders a text, raw or as Markdown, with its findings highlighted.

import { h } from "./dom.js";

const KINDS = ["fault", "doubt", "fine", "passage"];

/** Returns the keys of the findings that an element highlights. */
export const keysOf = (node) => JSON.parse(node.dataset.keys);

/** Only an http or https URL becomes a link. It opens in a new tab, with no referrer. */
export const webLink = (href, ...children) =>
  /^https?:\/\//i.test(href)
    ? h("a", { href, title: href, target: "_blank", rel: "noreferrer" }, children)
    : h("span", {}, children);

export function markedText({ text, markdown, marks = [] }, raw) {
  // Offsets count code points, as Python does. A string's own indices count UTF-16 units.
  const points = Array.from(text);
  const stretch = ([start, end]) => marked(points, marks, start, end);
  const hidesAMark = () => {
    const shown = markdown.flatMap(leaves);
    return marks.some((mark) => !shown.some(([start, end]) => mark.start < end && start < mark.end));
  };
  return raw || !markdown || hidesAMark()
    ? h("div", { class: "text", dir: "auto" }, stretch([0, points.length]))
    : h("div", { class: "text markdown", dir: "auto" }, markdown.map((node) => element(node, stretch)));
}

const leaves = (node) => (Array.isArray(node) ? [node] : (node.children ?? []).flatMap(leaves));

function element(node, stretch) {
  if (Array.isArray(node)) return stretch(node);
  const children = (node.children ?? []).map((child) => element(child, stretch));
  // The URL is part of what is judged, so it is shown unless the link's text is the URL.
  if (node.tag === "a") {
    const link = webLink(node.href ?? "", children);
    return [link, node.href && link.textContent !== node.href && h("span", { class: "muted small" }, ` (${node.href})`)];
  }
  // Headings in an output are styled paragraphs, so that they stay out of the page's outline.
  if (/^h\d$/.test(node.tag)) return h("p", { class: "headline" }, children);
  // The number is rendered as text, since a list marker is clipped when long and cannot be copied.
  if (node.number) return h("li", { class: "numbered" }, h("span", {}, `${node.number}.`), h("div", {}, children));
  return h(node.tag, {}, children);
}

/** Renders a range of the text. Highlights may overlap, so it is split wherever one starts or ends. */
function marked(points, marks, from, to) {
  const inside = marks.flatMap(({ start, end }) => [start, end]).filter((edge) => from < edge && edge < to);
  const edges = [...new Set([from, to, ...inside])].sort((a, b) => a - b);
  return edges.slice(1).map((end, index) => {
    const piece = points.slice(edges[index], end).join("");
    const over = marks.filter((mark) => mark.start <= edges[index] && end <= mark.end);
    if (!over.length) return piece;
    // A click selects the first: the most severe finding and, of those, the shortest.
    over.sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) || a.end - a.start - (b.end - b.start));
    return h("mark", {
      class: over[0].kind,
      title: [...new Set(over.map((mark) => mark.title))].join("\n"),
      tabindex: 0,
      "data-keys": JSON.stringify(over.map((mark) => mark.key)),
      "data-own": JSON.stringify(over.filter((mark) => mark.kind !== "passage").map((mark) => mark.key)),
    }, piece);
  });
}
