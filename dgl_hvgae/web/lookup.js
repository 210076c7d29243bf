// The lookup page. Its address holds a search (q), a node (type and id), or neither for the start.

import * as address from "./address.js";
import { look } from "./client.js";
import { byId, element } from "./dom.js";
import { Links, Similar, Suggestions } from "./lists.js";
import { Region, aside, nodeCell, nodeLink } from "./views.js";
import { counted, nodeName } from "./words.js";

const FIRST_MATCHES = 20;
const MOST_MATCHES = 1000;
const TYPING_PAUSE = 120; // milliseconds

const main = new Region("Loading", byId("main"));
let run, panels = [], shown = Promise.resolve();

function heading(title, text = title) {
  document.title = `${title} · ${run.name}`;
  return element("h1", { tabindex: -1 }, text);
}

async function loadRun(signal) {
  const found = await look("run", {}, signal);
  run = { ...found, name: found.name || "hvgae", relations: new Map(found.relations.map((each) => [each.label, each])) };
  byId("home").textContent = run.name;
  if (!byId("finder").hidden) return;
  byId("finder").hidden = false;
  if (!address.has("id")) byId("search").focus();
}

function startView() {
  const about = run.horizon ? `The suggestions are a forecast for ${run.horizon}.` : "";
  const types = run.types.map(({ type, nodes, examples }) =>
    element(
      "section",
      {},
      element("h2", {}, type, " ", element("span", { class: "aside" }, `${counted(nodes, "node")}, the most linked first`)),
      element("ul", {}, examples.map((node) => element("li", {}, nodeCell(node)))),
    ),
  );
  return [
    heading("Look up a node"),
    element("p", {}, `Find any node to see its links, its suggestions with their reasons, and similar nodes. ${about}`),
    element("div", { class: "types" }, types),
  ];
}

async function searchView(q, count, signal) {
  await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE));
  const { rows } = await look("search", { q, count }, signal);
  const isCut = rows.length === count;
  const status = rows.length ? `${isCut ? "The best" : "Found"} ${counted(rows.length, "node")}.` : "No node has such a name or id.";
  byId("status").textContent = status;
  const item = (node) => {
    const facts = [node.type, node.name && node.name !== node.id && `id ${node.id}`, node.exact && "exact match"];
    return element("li", {}, nodeLink(node), " ", element("span", { class: "aside" }, facts.filter(Boolean).join(" · ")));
  };
  async function more() {
    address.change({ matches: Math.min(5 * count, MOST_MATCHES) });
    await shown;
    resultLinks()[count]?.focus();
  }
  return [
    heading(`Search for ${q}`, "Search"),
    aside(status),
    element("ol", { class: "results" }, rows.map(item)),
    isCut && count < MOST_MATCHES && element("button", { type: "button", onclick: more }, "Show more"),
  ];
}

async function nodeView(type, id, signal) {
  const node = await look("node", { type, id }, signal);
  if (node.sides.some((side) => !run.relations.has(side.relation))) await loadRun(signal); // the run was replaced
  const sides = node.sides.map((side) => {
    const { source_type, target_type, directed, asked } = run.relations.get(side.relation);
    const key = `${side.reverse ? "in" : "out"}:${side.relation}`;
    return { ...side, key, directed, asked, otherType: side.reverse ? source_type : target_type };
  });
  sides.sort((one, other) => other.links - one.links);
  const asked = sides.filter((side) => side.asked);
  const view = { node, run, signal };
  const links = new Links(view, sides.filter((side) => side.links));
  panels = [asked.length > 0 && new Suggestions(view, asked), links, new Similar(view)].filter(Boolean);
  const facts = `Type ${type}, id ${id}. ${asked.length ? "" : "The model was trained for no relation of this type, so it has no suggestions."}`;
  return [
    heading(nodeName(node)),
    aside(facts),
    element("div", { class: "panels" }, panels.map((panel) => panel.element)),
  ];
}

async function render() {
  const [q, type, id] = [address.get("q").trim(), address.get("type"), address.get("id")];
  const count = Math.min(Math.max(address.pageOf("matches"), FIRST_MATCHES), MOST_MATCHES);
  const [view, ...values] = q ? [searchView, q, count] : address.has("id") ? [nodeView, type, id] : [startView];
  const isNew = await main.load([view.name, ...values], async (signal) => {
    panels = [];
    if (!run || view === startView) await loadRun(signal);
    return view(...values, signal);
  });
  // A link that was followed has gone with its view, and the keyboard's focus with it.
  if (isNew && document.activeElement === document.body) main.element.querySelector("h1")?.focus({ preventScroll: true });
  for (const panel of panels) panel.update();
}

const resultLinks = () => [...document.querySelectorAll(".results a")];

function follow(event) {
  const link = event.target.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  link.blur();
  address.go(new URLSearchParams(link.search));
  scrollTo(0, 0);
}

/** The arrow keys move between the field and its matches. */
function move(event) {
  const stops = [byId("search"), ...resultLinks()];
  const [at, step] = [stops.indexOf(event.target), { ArrowDown: 1, ArrowUp: -1 }[event.key]];
  if (at < 0 || !stops[at + step]) return;
  event.preventDefault();
  stops[at + step].focus();
}

async function openBest(event) {
  event.preventDefault();
  await shown;
  const [best] = resultLinks();
  if (best) byId("search").blur();
  best?.click();
}

byId("finder").addEventListener("submit", openBest);
document.addEventListener("click", follow);
document.addEventListener("keydown", move);
address.bind(byId("search"), ["matches"]);
address.watch(() => (shown = Promise.all([shown, render()]).then(() => {})));
