// A table in pages. On a narrow screen each row becomes a card.

import { element, fill } from "./dom.js";
import { whole } from "./words.js";

/**
 * A column is `{ title, cell(row), kind }`, where `kind` is its class.
 * `heading(row)` names a row's group, and `below(row)` gives what is shown under it, if anything.
 */
export function table(label, columns, rows, { heading = () => null, below = () => null } = {}) {
  // The roles are spelled out, as browsers drop them from a table that is laid out as cards.
  const line = (kind, cells) => element("tr", { role: "row", class: kind }, cells);
  const across = (kind, content) => line(kind, element("td", { role: "cell", colspan: columns.length }, content));
  const heads = columns.map(({ title, kind }) => element("th", { role: "columnheader", class: kind }, title));
  const body = rows.map((row, at) => {
    const [title, detail] = [heading(row), below(row)];
    return [
      title && (at === 0 || title !== heading(rows[at - 1])) && across("group", title),
      line("row", columns.map(({ cell, kind }) => element("td", { role: "cell", class: kind }, cell(row)))),
      detail && across("detail", detail),
    ];
  });
  const parts = [element("thead", {}, line(null, heads)), element("tbody", {}, body)];
  return element("table", { class: "cards", role: "table", "aria-label": label }, rows.length > 0 && parts);
}

/** Its buttons outlive a change of page, so that the keyboard's focus stays on them. */
export class Pager {
  #status = element("span", { class: "aside", role: "status" });
  #buttons;
  #page = 1;

  /** `turn(page)` asks for another page. */
  constructor(size, turn) {
    this.size = size;
    this.#buttons = [["Previous", -1], ["Next", 1]].map(([text, step]) => {
      const onclick = ({ target }) => target.ariaDisabled === "true" || turn(this.#page + step);
      return element("button", { type: "button", onclick }, text);
    });
    this.element = element("p", { class: "pager" });
    fill(this.element, this.#status, this.#buttons);
  }

  /** Shows `page`, or the last one if there are fewer, and returns its range of rows. */
  show(page, total) {
    const pages = Math.max(Math.ceil(total / this.size), 1);
    this.#page = Math.min(page, pages);
    const [start, end] = [(this.#page - 1) * this.size, Math.min(this.#page * this.size, total)];
    this.#status.textContent = `Rows ${whole(start + 1)} to ${whole(end)} of ${whole(total)}`;
    [this.#page === 1, this.#page === pages].forEach((isEnd, at) => (this.#buttons[at].ariaDisabled = String(isEnd)));
    this.element.hidden = pages === 1;
    return [start, end];
  }
}

/** After a turn of the page, its first row should be in sight. */
export function revealTop(node) {
  if (node.getBoundingClientRect().top < 0) node.scrollIntoView();
}
