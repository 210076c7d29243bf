// What the lookup page's views are made of.

import { element, fill } from "./dom.js";
import { idAside, nodeName } from "./words.js";

/** An attribute on a path has no id, and so no page. */
export function nodeLink(node) {
  const name = element("bdi", {}, node.id === null ? node.name : nodeName(node));
  if (node.id === null) return name;
  return element("a", { href: `?${new URLSearchParams({ type: node.type, id: node.id })}` }, name);
}

export const nodeCell = (node) => [nodeLink(node), idAside(node)];
export const problem = (error) => element("p", { class: "card unclear", role: "alert" }, error.message);

/** A part of the page that waits for the server. Only the newest thing that was asked for is ever shown. */
export class Region {
  #key = null;
  #controller = null;

  constructor(node = element("div")) {
    this.element = node;
  }

  /** Fills itself with `await build(signal)`, unless it has `key` already. Resolves to whether it did. */
  async load(key, build) {
    if (JSON.stringify(key) === this.#key) return false;
    this.#key = JSON.stringify(key);
    this.#controller?.abort();
    const { signal } = (this.#controller = new AbortController());
    this.element.ariaBusy = "true";
    const content = await build(signal).catch((error) => {
      if (!signal.aborted) this.#key = null; // so that asking again tries again
      return problem(error);
    });
    if (signal.aborted) return false;
    fill(this.element, content).ariaBusy = "false";
    return true;
  }
}
