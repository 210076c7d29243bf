// What a node's lists share: a title, a choice of relation, pages, a download, and the reasons of a row.

import * as address from "./address.js";
import { post } from "./client.js";
import { downloadCsv } from "./csv.js";
import { element, fill } from "./dom.js";
import { explanationView } from "./explanation.js";
import { arrow } from "./reason.js";
import { Pager, revealTop, table } from "./table.js";
import { Region, nodeCell, problem, showWaiting } from "./views.js";
import { nodeName } from "./words.js";

export const PAGE_ROWS = 10;
const PATHS = 3;

/**
 * A subclass gives `build(side, range, signal)` for the page, and `records(side)` for the download.
 * Its values in the address are `name`, `name-page` and `name-why`.
 */
export class Panel {
  #list;
  #answers = new Map();
  #reasons = [];
  #sides;
  #select;
  #progress = element("div");
  #button;
  #pager;

  /** `signal` is aborted when the node's view is left. `sides` are the relations and directions to choose among. */
  constructor(name, title, { node, run, signal }, sides = []) {
    Object.assign(this, { name, title, node, run, signal });
    this.#sides = sides;
    this.#list = new Region(`Finding the ${title.toLowerCase()}`);
    this.#pager = new Pager(PAGE_ROWS, (page) => {
      address.change({ [`${name}-page`]: page });
      revealTop(this.element);
    });
    const onchange = ({ target }) => address.change({ [name]: target.value, [`${name}-page`]: null, [`${name}-why`]: null });
    const options = sides.map((side) => element("option", { value: side.key }, this.sideTitle(side)));
    this.#select = element("select", { "aria-label": `${title}: relation`, onchange }, options);
    const onclick = () => this.#download();
    this.#button = element("button", { type: "button", "aria-label": `Download CSV: ${title}`, onclick }, "Download CSV");
    this.#range(1, 0);
    this.element = element(
      "section",
      { id: name, "aria-label": title },
      element("div", { class: "controls" }, element("h2", {}, title), this.#button),
      sides.length > 1 ? element("p", {}, this.#select) : sides.map((side) => element("p", {}, this.sideTitle(side))),
      [this.#progress, this.#list.element, this.#pager.element],
    );
  }

  get #side() {
    return this.#sides.find(({ key }) => key === address.get(this.name)) ?? this.#sides[0];
  }

  sideTitle({ relation, reverse, otherType, directed }) {
    const ends = [`this ${this.node.type}`, otherType];
    return (reverse ? ends.reverse() : ends).join(` ${arrow({ verb: relation, way: Number(directed) })} `);
  }

  /** Brings the list and its open reason in line with the address. */
  async update() {
    const [side, page] = [this.#side, address.pageOf(`${this.name}-page`)];
    if (side) this.#select.value = side.key;
    const build = async (signal) => {
      const range = (total) => {
        signal.throwIfAborted();
        return this.#range(page, total);
      };
      this.#reasons = [];
      try {
        return await this.build(side, range, signal);
      } catch (error) {
        if (!signal.aborted) this.#range(1, 0);
        throw error;
      }
    };
    await this.#list.load([side?.key, page], build, this.signal);
    await Promise.all(this.#reasons.map((reason) => this.#explain(reason)));
  }

  /** One answer serves all the pages of a list. */
  async once(side, ask) {
    if (!this.#answers.has(side)) this.#answers.set(side, await ask());
    return this.#answers.get(side);
  }

  /** A row is a node of the side's other end, with the values of `columns`. It has reasons if the model knows the relation. */
  pairTable(side, rows, columns, signal) {
    const all = [{ title: side.otherType, kind: "node", cell: nodeCell }, ...columns.filter(Boolean)];
    if (!side.asked) return table(this.title, all, rows);
    const reasons = new Map(rows.map((other) => [other, this.#reason(side, other, signal)]));
    this.#reasons = [...reasons.values()];
    const title = element("span", { class: "spoken" }, "Reasons");
    all.push({ title, kind: "action", cell: (other) => reasons.get(other).button });
    return table(this.title, all, rows, { below: (other) => reasons.get(other).region.element });
  }

  #reason({ relation, reverse }, other, signal) {
    const [source, target] = reverse ? [other.id, this.node.id] : [this.node.id, other.id];
    const isOpen = () => address.get(`${this.name}-why`) === other.id;
    const onclick = () => address.change({ [`${this.name}-why`]: isOpen() ? null : other.id });
    const button = element("button", { type: "button", "aria-label": `Why ${nodeName(other)}?`, onclick }, "Why?");
    return { pair: { relation, source, target }, isOpen, button, signal, region: new Region("Working out the reasons") };
  }

  #explain({ pair, isOpen, button, region, signal: outer }) {
    button.ariaExpanded = String(isOpen());
    region.element.closest("tr").hidden = !isOpen();
    const build = async (signal) => explanationView(await post("explain", { ...pair, paths: PATHS }, signal), this.run.relations);
    return isOpen() ? region.load(pair, build, outer) : region.clear();
  }

  #range(page, total) {
    this.#button.disabled = total === 0;
    return this.#pager.show(page, total);
  }

  async #download() {
    if (this.#button.ariaDisabled === "true") return;
    this.#button.ariaDisabled = "true"; // unlike `disabled`, this leaves it the keyboard's focus
    const endWaiting = showWaiting(fill(this.#progress), "Preparing the file");
    try {
      downloadCsv(`${this.name} of ${nodeName(this.node).slice(0, 80)}`, await this.records(this.#side));
    } catch (error) {
      this.#progress.append(problem(error));
    } finally {
      endWaiting();
      this.#button.ariaDisabled = "false";
    }
  }
}
