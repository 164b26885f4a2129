// Form controls and submission, shared by the review page, the rubric editor and the chat.

import { h, request } from "./dom.js";

export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

export const button = (label, onclick, props = {}) => h("button", { type: "button", onclick, ...props }, label);

/** Posts `body` as JSON. It throws as `request` does. */
export function submit(path, body, signal) {
  const headers = { "Content-Type": "application/json", "X-Amicus-Token": localStorage.getItem("token") ?? "" };
  return request(path, { method: "POST", headers, body: JSON.stringify(body), signal });
}
