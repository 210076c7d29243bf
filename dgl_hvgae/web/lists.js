// A node's three lists: its suggestions, its links and its similar nodes.

import { look, post } from "./client.js";
import { element } from "./dom.js";
import { PAGE_ROWS, Panel } from "./panel.js";
import { table } from "./table.js";
import { aside, nodeCell } from "./views.js";
import { percent, whole } from "./words.js";

const SUGGESTIONS = 100;
const SIMILAR = 50;
const LINKS_AT_ONCE = 10_000;

export class Suggestions extends Panel {
  constructor(view, sides) {
    super("suggestions", "Suggestions", view, sides);
  }

  #ask({ relation, reverse }, why, signal) {
    return post("predict", { relation, [reverse ? "targets" : "sources"]: [this.node.id], top_k: SUGGESTIONS, why }, signal);
  }

  async build(side, range, signal) {
    const { horizon, missing_share } = this.run;
    // A forecast's reasons are short sentences, which fit in its rows.
    const { rows, warnings } = await this.once(side, () => this.#ask(side, Boolean(horizon), signal));
    const end = side.reverse ? "source" : "target";
    const shown = rows.slice(...range(rows.length)).map((row) => ({ ...row, type: side.otherType, id: row[end], name: row[`${end}_name`] }));
    const columns = [
      horizon && { title: "Main reason", kind: "why", cell: ({ why }) => why },
      { title: "Probability", kind: "n", cell: ({ probability }) => percent(probability) },
    ];
    const meaning = horizon
      ? `A probability is the chance that the pair has an event in the ${horizon} after the last row.`
      : `A probability is the chance that the pair is a missing link, if ${percent(missing_share)} of the true links are missing. Where links are dated, the missing ones are those that come next.`;
    const looksUnsorted = shown.some((row, at) => row.probability > 1.1 * shown[at - 1]?.probability);
    return [
      warnings.map((text) => element("p", { class: "card bad" }, text)),
      looksUnsorted && aside(`The best fit comes first. A probability also depends on how likely that ${side.otherType} is to get any new link.`),
      this.pairTable(side, shown, columns, signal),
      aside(rows.length ? meaning : "There is nothing left to suggest."),
    ];
  }

  async records(side) {
    return (await this.#ask(side, true, this.signal)).rows;
  }
}

export class Links extends Panel {
  constructor(view, sides) {
    super("links", "Known links", view, sides);
  }

  sideTitle(side) {
    return `${super.sideTitle(side)} (${whole(side.links)})`;
  }

  async #rows({ relation, reverse, otherType }, start, count, signal) {
    const { rows } = await look("links", { relation, reverse, id: this.node.id, start, count }, signal);
    return rows.map((row) => ({ type: otherType, ...row }));
  }

  async build(side, range, signal) {
    if (!side) return aside("This node has no links.");
    const rows = await this.#rows(side, range(side.links)[0], PAGE_ROWS, signal);
    const columns = [
      rows[0]?.weight !== undefined && { title: "Weight", kind: "n weight", cell: ({ weight }) => String(weight) },
      rows[0]?.time !== undefined && { title: "Since", kind: "when", cell: ({ time }) => time.split(" ")[0] },
    ];
    return this.pairTable(side, rows, columns, signal);
  }

  async records(side) {
    const parts = [];
    for (let start = 0; start < side.links; start += LINKS_AT_ONCE) {
      parts.push(await this.#rows(side, start, LINKS_AT_ONCE, this.signal));
    }
    return parts.flat();
  }
}

export class Similar extends Panel {
  constructor(view) {
    super("similar", "Similar nodes", view);
  }

  #ask(signal) {
    return this.once(null, () => post("similar", { ids: [this.node.id], node_type: this.node.type, top_k: SIMILAR }, signal));
  }

  async build(_, range, signal) {
    const { rows, warnings } = await this.#ask(signal);
    const columns = [
      { title: this.node.type, kind: "node", cell: (row) => nodeCell({ type: this.node.type, id: row.similar, name: row.similar_name }) },
      { title: "Similarity", kind: "n", cell: ({ score }) => score.toFixed(2) },
    ];
    const shown = table(this.title, columns, rows.slice(...range(rows.length)));
    return [warnings.map(aside), rows.length ? shown : aside("No node is like this one.")];
  }

  async records() {
    return (await this.#ask(this.signal)).rows;
  }
}
