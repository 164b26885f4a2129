// Builds elements and talks to the server. Strings only ever become text nodes, never markup.

const SVG_TAGS = new Set(["svg", "g", "line", "circle", "text", "title"]);
const PROPERTIES = new Set(["value", "checked", "selected"]);

/** `props` holds attributes, `onclick`-style listeners, and `style` as an object. */
export function h(tag, props, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  fill(node, ...children);
  for (const [name, value] of Object.entries(props ?? {})) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2).toLowerCase(), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (PROPERTIES.has(name)) node[name] = value;
    else node.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
  return node;
}

/** Replaces a node's children. Lists are flattened, and null and false are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

/** Like `fill`, but keeps the focus on the control in the same position. */
export function refill(node, ...children) {
  const controls = () => [...node.querySelectorAll("a, button, input")];
  const place = controls().indexOf(document.activeElement);
  fill(node, ...children);
  controls()[place]?.focus({ preventScroll: true });
}

/** Sends a request to the viewer. A failure is thrown as an Error in words, with any `problems` that it lists. */
export async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The viewer has stopped. Start it again with `amicus view`.");
  });
  if (response.ok) return response;
  const { error, problems = [] } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? `The viewer failed (${response.status}). Its terminal has the cause.`), { problems });
}

export const get = async (path) => (await request(path)).json();

export const problem = (error) => h("p", { class: "notice bad", role: "alert" }, error.message);

/** Shows an error that belongs to no form. It stays in view until it is dismissed or the page is left. */
export function showError(error) {
  const dismiss = h("button", { type: "button", class: "link", onclick: () => banner.remove() }, "Dismiss");
  const banner = h("div", { class: "notice bad banner spread", role: "alert" }, h("span", {}, error.message), dismiss);
  document.querySelector(".banner")?.remove();
  document.querySelector("main").append(banner);
}

/** Single-key shortcuts, for as long as `root` is on the page and nobody is typing. */
export function shortcuts(root, actions) {
  document.addEventListener("keydown", function listener(event) {
    if (!root.isConnected) return document.removeEventListener("keydown", listener);
    const busy = event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input:not([type=checkbox]), textarea, select");
    if (busy || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}
