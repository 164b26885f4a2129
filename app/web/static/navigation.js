// Navigation. The state that a reload or Back must restore is kept in the URL.

export const path = () => location.hash.replace(/^#\/?/, "").split("?")[0];
export const address = () => new URLSearchParams(location.hash.replace(/^[^?]*/, ""));

/** A copy of `query` with these changes. An empty value removes the parameter. */
export function changed(query, changes) {
  const copy = new URLSearchParams(query);
  for (const [name, value] of Object.entries(changes)) value === "" ? copy.delete(name) : copy.set(name, value);
  return copy;
}

export const linkTo = (page, query) => (String(query) ? `${page}?${query}` : page);

/** Changes the URL's query without adding to the history. */
export function remember(changes) {
  history.replaceState(history.state, "", linkTo(`#/${path()}`, changed(address(), changes)));
}

let visit = new AbortController();
let isUnsaved = () => false;

/** Returns a signal that is aborted when the user leaves the current page. */
export const pageSignal = () => visit.signal;

/** Asks for confirmation before the user leaves the current page while `test` returns true. */
export function warnWhile(test) {
  isUnsaved = test;
}

export const mayDiscard = () => !isUnsaved() || confirm("Discard your changes?");

/** Calls `draw` now and whenever the URL changes, and then restores that page's scroll position. */
export function onNavigate(draw) {
  async function load() {
    visit.abort();
    [visit, isUnsaved] = [new AbortController(), () => false];
    const [{ signal }, top] = [visit, history.state?.top];
    scrollTo(0, 0);
    await draw();
    if (signal.aborted) return;
    if (top) scrollTo(0, top);
    addEventListener("scrollend", () => history.replaceState({ top: scrollY }, ""), { signal });
  }

  history.scrollRestoration = "manual";
  addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault());
  addEventListener("hashchange", ({ oldURL }) => (mayDiscard() ? load() : history.pushState(null, "", oldURL)));
  load();
}
