// Requests to the server. Its token travels in a header, and is kept only as long as the tab.

import { byId } from "./dom.js";

const TOKEN = "hvgae-token";
let asking = null; // requests that are refused together wait for one answer

function askForToken(wasWrong) {
  const [form, field] = [byId("unlock"), byId("token")];
  byId("unlock-cause").textContent = wasWrong ? "That token is wrong. Try again." : "This server needs its token.";
  [form.hidden, byId("main").hidden] = [false, true];
  field.focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN, field.value.trim());
      [form.hidden, byId("main").hidden, field.value, asking] = [true, false, "", null];
      resolve();
    };
  });
}

async function send(path, options) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { ...options, headers }).catch((error) => {
    throw options.signal?.aborted ? error : new Error("The server does not answer. Check that it is running.");
  });
  if (response.status === 401) {
    if (token === sessionStorage.getItem(TOKEN)) await (asking ??= askForToken(token !== null));
    return send(path, options);
  }
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server answered with the status ${response.status}.`);
}

export const look = (route, query, signal) => send(`lookup/${route}?${new URLSearchParams(query)}`, { signal });
export const post = (route, body, signal) => send(route, { method: "POST", body: JSON.stringify(body), signal });
