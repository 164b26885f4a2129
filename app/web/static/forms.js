// Form controls and submission, shared by the review page, the rubric editor and the chat.

import { h, post } from "./dom.js";

export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

export const button = (label, onclick, props = {}) => h("button", { type: "button", onclick, ...props }, label);

// Posts `body`. An error response is thrown as an Error with the server's message.
export async function submit(path, body, signal) {
  const response = await post(path, body, signal);
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  const error = new Error(answer.error ?? `The viewer's server answered ${response.status}.`);
  throw Object.assign(error, { problems: answer.problems ?? [] });
}
