// What the lookup page's views are made of.

import { element, fill } from "./dom.js";
import { idAside, nodeName } from "./words.js";

const PATIENCE = 3; // seconds

/** An attribute on a path has no id, and so no page. */
export function nodeLink(node) {
  const name = element("bdi", {}, node.id === null ? node.name : nodeName(node));
  if (node.id === null) return name;
  return element("a", { href: `?${new URLSearchParams({ type: node.type, id: node.id })}` }, name);
}

export const aside = (text) => element("p", { class: "aside" }, text);
export const nodeCell = (node) => [nodeLink(node), idAside(node)];
export const problem = (error) => element("p", { class: "card unclear", role: "alert" }, error.message);

/** Says that work is under way, and after a while for how long. Returns the function that ends this. */
export function showWaiting(node, words) {
  const [note, started] = [element("p", { class: "waiting", role: "status" }, `${words}…`), performance.now()];
  const clock = note.appendChild(element("span", { "aria-hidden": "true" }));
  const timer = setInterval(() => {
    const seconds = Math.round((performance.now() - started) / 1000);
    if (seconds >= PATIENCE) fill(clock, ` ${seconds} s so far. On a large graph this can take a while.`);
  }, 1000);
  node.prepend(note);
  return () => {
    clearInterval(timer);
    note.remove();
  };
}

/** A part of the page that waits for the server. Only the newest thing that was asked for is ever shown. */
export class Region {
  #key = null;
  #controller = null;
  #words;

  /** `words` say what it waits for. */
  constructor(words, node = element("div")) {
    this.#words = words;
    this.element = node;
  }

  /**
   * Fills itself with `await build(signal)`, unless it has `key` already. Resolves to whether it did.
   * `signal` is aborted once the content is no longer wanted: by another key, by `clear`, or by `outer`.
   */
  async load(key, build, outer = null) {
    if (JSON.stringify(key) === this.#key) return false;
    this.#key = JSON.stringify(key);
    this.#controller?.abort();
    this.#controller = new AbortController();
    const signal = AbortSignal.any([this.#controller.signal, outer].filter(Boolean));
    this.element.ariaBusy = "true";
    const endWaiting = showWaiting(this.element, this.#words);
    const content = await build(signal).catch((error) => {
      if (!signal.aborted) this.#key = null; // so that asking again tries again
      return problem(error);
    });
    endWaiting();
    if (signal.aborted) return false;
    fill(this.element, content).ariaBusy = "false";
    return true;
  }

  clear() {
    this.#controller?.abort();
    this.#key = null;
    fill(this.element).ariaBusy = "false";
  }
}
