// A page's state lives in its address, so that Back, Forward, reloading and bookmarks work.

const listeners = [];
let state = new URLSearchParams(location.search);
let typingIn = null; // the field that made the newest entry of the history, while its typing goes on

export const get = (name) => state.get(name) ?? "";
export const has = (name) => state.has(name);
export const pageOf = (name) => Math.min(Math.max(Number.parseInt(get(name), 10) || 1, 1), 1e9);

/** `listener` is called now, and after every change. */
export function watch(listener) {
  listeners.push(listener);
  listener();
}

/** Sets some values, and drops those that are null or empty. */
export function change(values, field = null) {
  const next = new URLSearchParams(state);
  for (const [name, value] of Object.entries(values)) {
    if (value === null || value === "") next.delete(name);
    else next.set(name, value);
  }
  go(next, field);
}

export function go(next, field = null) {
  if (String(next) === String(state)) return;
  const url = Object.assign(new URL(location), { search: next });
  history[field && field === typingIn ? "replaceState" : "pushState"](null, "", url);
  show(next, field);
}

function show(next, field) {
  [state, typingIn] = [next, field];
  for (const listener of listeners) listener();
}

/** Keeps a field and the value of its name in step. Typing a word makes one entry of the history, not one a letter. */
export function bind(field, resets = []) {
  const isBox = field.type === "checkbox";
  field.addEventListener("input", () => {
    const value = isBox ? (field.checked ? "yes" : "") : field.value;
    const dropped = Object.fromEntries(resets.map((name) => [name, null]));
    change({ ...dropped, [field.name]: value }, field.type === "search" ? field : null);
  });
  field.addEventListener("change", () => (typingIn = null));
  watch(() => {
    if (isBox) field.checked = has(field.name);
    else if (field.value !== get(field.name)) field.value = get(field.name);
  });
}

addEventListener("popstate", () => show(new URLSearchParams(location.search), null));
