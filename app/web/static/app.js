// The router. Each page gets an element of its own, so a late answer cannot draw over the next page.

import { h, problem } from "./dom.js";
import { itemPage } from "./item-page.js";
import { reviewPage } from "./review.js";
import { rubricPage } from "./rubric.js";
import { runPage } from "./run-page.js";
import { comparePage, runsPage } from "./runs-page.js";

const ROUTES = [
  [/^$/, runsPage],
  [/^rubric$/, rubricPage],
  [/^runs\/([^/]+)$/, runPage],
  [/^runs\/([^/]+)\/review$/, reviewPage],
  [/^runs\/([^/]+)\/items\/([^/]*)$/, itemPage],
  [/^runs\/([^/]+)\/against\/([^/]+)$/, comparePage],
];

async function route() {
  const path = location.hash.replace(/^#\/?/, "").split("?")[0];
  const main = document.querySelector("main");
  const root = h("div", { class: "page" });
  main.replaceChildren(root);
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  try {
    const [pattern, page] = ROUTES.find(([pattern]) => pattern.test(path)) ?? [];
    if (!page) throw new Error("There is no such page.");
    const names = path.match(pattern).slice(1).map(decodeURIComponent);
    document.title = [...names.toReversed(), "Amicus"].join(" · ");
    await page(root, ...names);
  } catch (error) {
    root.append(problem(error));
  }
}

// Storage is per port, unlike a cookie, so no other local server is sent the token.
const token = new URLSearchParams(location.search).get("token");
if (token) {
  localStorage.setItem("token", token);
  history.replaceState(null, "", `/${location.hash}`);
}

const settings = document.documentElement.dataset;
settings.theme = localStorage.getItem("theme") ?? "";
document.querySelector("#theme").addEventListener("click", () => {
  const dark = settings.theme ? settings.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  settings.theme = dark ? "light" : "dark";
  localStorage.setItem("theme", settings.theme);
});

addEventListener("hashchange", route);
route();
