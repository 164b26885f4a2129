// The router. Each page gets its own element, so a late response cannot overwrite the next page.

import { comparePage } from "./compare-page.js";
import { h, problem, showError } from "./dom.js";
import { historyPage } from "./history-page.js";
import { inputsPage } from "./inputs-page.js";
import { itemPage } from "./item-page.js";
import { onNavigate, path } from "./navigation.js";
import { reviewPage } from "./review-page.js";
import { rubricPage } from "./rubric-page.js";
import { runPage } from "./run-page.js";
import { runsPage } from "./runs-page.js";

const ROUTES = [
  [/^$/, runsPage],
  [/^history$/, historyPage],
  [/^rubric$/, rubricPage],
  [/^runs\/([^/]+)$/, runPage],
  [/^runs\/([^/]+)\/review$/, reviewPage],
  [/^runs\/([^/]+)\/inputs$/, inputsPage],
  [/^runs\/([^/]+)\/items\/([^/]*)$/, itemPage],
  [/^runs\/([^/]+)\/against\/([^/]+)$/, comparePage],
];

async function route() {
  const main = document.querySelector("main");
  const root = h("div", { class: "page" });
  main.replaceChildren(root);
  main.focus({ preventScroll: true });
  try {
    const [pattern, page] = ROUTES.find(([pattern]) => pattern.test(path())) ?? [];
    if (!page) throw new Error("There is no such page.");
    const names = path().match(pattern).slice(1).map(decodeURIComponent);
    document.title = [...names.toReversed(), "Amicus"].join(" · ");
    await page(root, ...names);
  } catch (error) {
    root.prepend(problem(error));
  }
}

// POST requests need the token. Web storage is per port, unlike a cookie, so no other local server gets it.
const token = new URLSearchParams(location.search).get("token");
if (token) {
  localStorage.setItem("token", token);
  history.replaceState(history.state, "", `/${location.hash}`);
}

const settings = document.documentElement.dataset;
settings.theme = localStorage.getItem("theme") ?? "";
document.querySelector("#theme").addEventListener("click", () => {
  const dark = settings.theme ? settings.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  settings.theme = dark ? "light" : "dark";
  localStorage.setItem("theme", settings.theme);
});

addEventListener("unhandledrejection", ({ reason }) => showError(reason));
onNavigate(route);
