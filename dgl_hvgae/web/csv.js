// Rows as a CSV file that a spreadsheet shows and does not run. The rule is that of storage/formulas.py.

import { element } from "./dom.js";

const FORMULA = /^\s*(=.|[+-].|@.*[(|!])/s;
const HARMLESS = /^\s*([+-](\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?|[+-]+)\s*$/;
const BYTE_ORDER_MARK = "\ufeff"; // without it, Excel does not read UTF-8

function cell(value) {
  if (typeof value !== "string") return String(value ?? "");
  const text = FORMULA.test(value) && !HARMLESS.test(value) ? `'${value}` : value;
  // Also at ; and tab, where a spreadsheet in another locale would split a cell.
  return /[,;\t"\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** `rows` are objects with the same keys, in order. A column with no value in any row is left out. */
export function toCsv(rows) {
  const columns = Object.keys(rows[0] ?? {}).filter((name) => rows.some((row) => (row[name] ?? null) !== null));
  const lines = [columns, ...rows.map((row) => columns.map((name) => row[name]))];
  return BYTE_ORDER_MARK + lines.map((line) => `${line.map(cell).join(",")}\r\n`).join("");
}

export function downloadCsv(name, rows) {
  const href = URL.createObjectURL(new Blob([toCsv(rows)], { type: "text/csv;charset=utf-8" }));
  element("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
