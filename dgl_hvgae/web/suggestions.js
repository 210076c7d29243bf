// The report's suggested links: search, filters, pages and download.

import * as address from "./address.js";
import { downloadCsv } from "./csv.js";
import { byId, element, fill } from "./dom.js";
import { arrowKey, drawPaths, pathLine } from "./reason.js";
import { EXACT, NodeSearch, fold } from "./search.js";
import { Pager, revealTop, table } from "./table.js";
import { counted, idAside, nodeName, percent, whole } from "./words.js";

const PAGE_ROWS = 25;
const ENDS = ["source", "target"];
const MENTIONED = "Only the reason mentions it";

const stored = JSON.parse(byId("suggested").textContent);
const nodes = stored.nodes.map(([type, id, name]) => ({ type, id, name }));
const rows = stored.rows.map((row) => ({ ...row, source: nodes[row.source], target: nodes[row.target] }));
const uses = Map.groupBy(rows.flatMap((row) => [row.source, row.target]), (node) => node);
const search = new NodeSearch(nodes.toSorted((one, other) => uses.get(other).length - uses.get(one).length));

/** A filter keeps the rows of its exact matches, or failing those of all its matches. */
function filtered() {
  const relation = address.get("relation");
  let kept = rows.filter((row) => !relation || row.relation === relation);
  for (const end of ENDS.filter((name) => address.get(name).trim())) {
    const present = new Set(rows.map((row) => row[end]));
    const found = [...search.find(address.get(end))].filter(([node]) => present.has(node));
    const best = found[0]?.[1];
    const wanted = new Set(found.filter(([, rank]) => best > EXACT || rank === best).map(([node]) => node));
    kept = kept.filter((row) => wanted.has(row[end]));
  }
  return kept;
}

/** `{ direct, mentions }`: maps from a row to the heading of its group, in the order in which they are shown. */
function matching(kept, query) {
  const [ranks, direct] = [search.find(query), new Map()];
  const places = new Map([...ranks.keys()].map((node, at) => [node, at]));
  for (const isExact of [true, false]) {
    for (const end of ENDS) {
      const group = kept.filter((row) => !direct.has(row) && ranks.get(row[end]) <= (isExact ? EXACT : Infinity));
      group.sort((one, other) => places.get(one[end]) - places.get(other[end]));
      for (const row of group) direct.set(row, `The ${end} ${isExact ? "is an exact match" : "matches"}`);
    }
  }
  const folded = fold(query);
  if (folded && ranks.size === 0) {
    const words = folded.split(" ").map((word) => (/^\d+$/.test(word) ? ` ${word} ` : word));
    for (const row of kept) {
      row.ends ??= ` ${fold([row.relation, ...ENDS.flatMap((end) => [row[end].id, nodeName(row[end])])].join(" "))} `;
      if (words.every((word) => row.ends.includes(word))) direct.set(row, "The pair has all these words");
    }
  }
  const phrase = /\d$/.test(folded) ? ` ${folded} ` : ` ${folded}`;
  const mentions = kept.filter((row) => folded && !direct.has(row) && (row.reason ??= ` ${fold(row.why)} `).includes(phrase));
  return { direct, mentions: new Map(mentions.map((row) => [row, MENTIONED])) };
}

function reason({ why, path }) {
  if (!path) return why;
  const show = (name) => element("bdi", {}, name);
  const ontoggle = ({ target }) => target.children.length === 1 && target.append(drawPaths([path], show));
  return element("details", { ontoggle }, element("summary", {}, pathLine(path, show)));
}

const end = (name) => (row) => [element("bdi", {}, nodeName(row[name])), idAside(row[name])];
const columns = [
  { title: "Source", kind: "source", cell: end("source") },
  byId("relation") && { title: "Relation", kind: "relation", cell: (row) => row.relation },
  { title: "Target", kind: "node", cell: end("target") },
  { title: "Probability", kind: "n", cell: (row) => percent(row.probability) },
  { title: "Why", kind: "why", cell: reason },
].filter(Boolean);

const pager = new Pager(PAGE_ROWS, (page) => {
  address.change({ page });
  revealTop(byId("matches"));
});
let listed = new Map();

function render(isPaper = false) {
  const [query, kept] = [address.get("q").trim(), filtered()];
  const { direct, mentions } = query ? matching(kept, query) : { direct: new Map(kept.map((row) => [row, null])), mentions: new Map() };
  listed = address.has("mentions") ? new Map([...direct, ...mentions]) : direct;
  const isSearch = ["q", ...ENDS].some((name) => address.get(name).trim());
  let range = pager.show(address.pageOf("page"), listed.size);
  if (isPaper && isSearch) [range, pager.element.hidden] = [[], true]; // paper gets all that a search finds
  fill(byId("rows"), table("Suggested links", columns, [...listed.keys()].slice(...range), { heading: (row) => listed.get(row) }));
  byId("matches").textContent = listed.size
    ? `${whole(listed.size)} of ${counted(rows.length, "row")}`
    : "No row here has such a source or target. The lookup page of hvgae serve finds any node.";
  byId("mentions").parentElement.hidden = mentions.size === 0;
  byId("mention-count").textContent = counted(mentions.size, "row");
  byId("download").disabled = listed.size === 0;
}

function download() {
  const record = ({ source, target, relation, rank, probability, repeat, why }) => ({
    source: source.id, target: target.id, relation, rank, probability, repeat,
    source_name: source.name, target_name: target.name, why,
  });
  downloadCsv("suggestions", [...listed.keys()].map(record));
}

export function startSuggestions() {
  for (const field of document.querySelectorAll("#suggestions [name]")) address.bind(field, ["page"]);
  if (rows.some((row) => row.path)) byId("rows").before(arrowKey());
  byId("rows").after(pager.element);
  pager.element.append(element("span", { class: "aside on-paper" }, "The report's file has them all. A search is printed whole."));
  byId("download").addEventListener("click", download);
  address.watch(render);
  addEventListener("beforeprint", () => render(true));
  addEventListener("afterprint", () => render());
}
