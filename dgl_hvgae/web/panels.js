// A node's three lists: its suggestions, its links and its similar nodes.

import * as address from "./address.js";
import { look, post } from "./client.js";
import { downloadCsv } from "./csv.js";
import { element, fill } from "./dom.js";
import { explanationView } from "./explanation.js";
import { Pager, revealTop, table } from "./table.js";
import { Region, nodeCell, problem } from "./views.js";
import { nodeName, percent, whole } from "./words.js";

const PAGE_ROWS = 10;
const SUGGESTIONS = 100;
const SIMILAR = 50;
const LINKS_AT_ONCE = 10_000;
const PATHS = 3;

const aside = (text) => element("p", { class: "aside" }, text);

/** A titled list with a pager and a download. Its values in the address are `name` and `name-page`. */
class Panel {
  #list = new Region();
  #answers = new Map();
  #sides;
  #select;

  /** `sides` are the relations and directions to choose among, if there is a choice. */
  constructor(name, title, node, sides = []) {
    Object.assign(this, { name, title, node });
    this.#sides = sides;
    this.pager = new Pager(PAGE_ROWS, (page) => {
      address.change({ [`${name}-page`]: page });
      revealTop(this.element);
    });
    this.pager.show(1, 0);
    const onchange = ({ target }) => address.change({ [name]: target.value, [`${name}-page`]: null });
    const options = sides.map((side) => element("option", { value: side.key }, this.sideTitle(side)));
    this.#select = element("select", { "aria-label": `${title}: relation`, onchange }, options);
    const trouble = element("div");
    const onclick = () => this.#download().then(() => fill(trouble), (error) => fill(trouble, problem(error)));
    this.button = element("button", { type: "button", "aria-label": `Download CSV: ${title}`, disabled: "", onclick }, "Download CSV");
    this.element = element(
      "section",
      { id: name, "aria-label": title },
      element("div", { class: "controls" }, element("h2", {}, title), this.button),
      sides.length > 1 ? element("p", {}, this.#select) : sides.map((side) => element("p", {}, this.sideTitle(side))),
      [trouble, this.#list.element, this.pager.element],
    );
  }

  get side() {
    return this.#sides.find(({ key }) => key === address.get(this.name)) ?? this.#sides[0];
  }

  sideTitle({ relation, reverse, otherType, directed }) {
    return `${relation}: ${directed ? (reverse ? "from" : "to") : "with"} ${otherType}`;
  }

  update() {
    const [side, page] = [this.side, address.pageOf(`${this.name}-page`)];
    if (side) this.#select.value = side.key;
    return this.#list.load([side?.key, page], async (signal) => {
      try {
        const range = (total) => {
          signal.throwIfAborted();
          return this.#range(page, total);
        };
        return await this.build(side, range, signal);
      } catch (error) {
        if (!signal.aborted) this.#range(1, 0);
        throw error;
      }
    });
  }

  /** One answer serves all the pages of a list. */
  async once(side, ask) {
    if (!this.#answers.has(side)) this.#answers.set(side, await ask());
    return this.#answers.get(side);
  }

  #range(page, total) {
    this.button.disabled = total === 0;
    return this.pager.show(page, total);
  }

  async #download() {
    downloadCsv(`${this.name} of ${nodeName(this.node).slice(0, 80)}`, await this.records(this.side));
  }
}

export class Suggestions extends Panel {
  #run;
  #reasons = [];

  constructor(node, sides, run) {
    super("suggestions", "Suggestions", node, sides);
    this.#run = run;
  }

  #ask({ relation, reverse }, why, signal) {
    return post("predict", { relation, [reverse ? "targets" : "sources"]: [this.node.id], top_k: SUGGESTIONS, why }, signal);
  }

  async build(side, range, signal) {
    const { horizon, missing_share } = this.#run;
    // A forecast's reasons are short sentences, which fit in its rows.
    const { rows, warnings } = await this.once(side, () => this.#ask(side, Boolean(horizon), signal));
    const end = side.reverse ? "source" : "target";
    this.#reasons = rows.slice(...range(rows.length)).map((row) => {
      const other = { type: side.otherType, id: row[end], name: row[`${end}_name`] };
      const onclick = () => address.change({ why: address.get("why") === other.id ? null : other.id });
      const button = element("button", { type: "button", "aria-label": `Why ${nodeName(other)}?`, onclick }, "Why?");
      return { row, other, button, side, region: new Region() };
    });
    const columns = [
      { title: side.otherType, kind: "node", cell: ({ other }) => nodeCell(other) },
      horizon && { title: "Main reason", kind: "why", cell: ({ row }) => row.why },
      { title: "Probability", kind: "n", cell: ({ row }) => percent(row.probability) },
      { title: element("span", { class: "spoken" }, "Reasons"), kind: "action", cell: ({ button }) => button },
    ];
    const meaning = horizon
      ? `A probability is the chance that the pair has an event in the ${horizon} after the last row.`
      : `A probability is the chance that the pair is a missing link, if ${percent(missing_share)} of the true links are missing. Where links are dated, the missing ones are those that come next.`;
    return [
      warnings.map((text) => element("p", { class: "card bad" }, text)),
      table(this.title, columns.filter(Boolean), this.#reasons, { below: ({ region }) => region.element }),
      rows.some((row, at) => row.probability > 1.1 * rows[at - 1]?.probability) &&
        aside(`The order is by how well each ${side.otherType} fits. A probability also rests on how likely it is to get any new link.`),
      aside(rows.length ? meaning : "There is nothing left to suggest."),
    ];
  }

  async update() {
    await super.update();
    await Promise.all(this.#reasons.map((reason) => this.#explain(reason)));
  }

  #explain({ row, other, button, side, region }) {
    const isOpen = address.get("why") === other.id;
    button.ariaExpanded = String(isOpen);
    region.element.closest("tr").hidden = !isOpen;
    const pair = { relation: side.relation, source: row.source, target: row.target, paths: PATHS };
    return isOpen && region.load(true, async (signal) => explanationView(await post("explain", pair, signal), this.#run.relations));
  }

  async records(side) {
    return (await this.#ask(side, true)).rows;
  }
}

export class Links extends Panel {
  constructor(node, sides) {
    super("links", "Links", node, sides);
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
      { title: side.otherType, kind: "node", cell: nodeCell },
      rows[0]?.weight !== undefined && { title: "Weight", kind: "n weight", cell: ({ weight }) => String(weight) },
      rows[0]?.time !== undefined && { title: "Since", kind: "when", cell: ({ time }) => time.split(" ")[0] },
    ];
    return table(this.title, columns.filter(Boolean), rows);
  }

  async records(side) {
    const parts = [];
    for (let start = 0; start < side.links; start += LINKS_AT_ONCE) parts.push(await this.#rows(side, start, LINKS_AT_ONCE));
    return parts.flat();
  }
}

export class Similar extends Panel {
  constructor(node) {
    super("similar", "Similar nodes", node);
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
    return (await this.#ask()).rows;
  }
}
