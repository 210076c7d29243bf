// Finding a node on the report's map.

import * as address from "./address.js";
import { byId, element, fill } from "./dom.js";
import { NodeSearch } from "./search.js";
import { counted, nodeName, whole } from "./words.js";

const MOST_RINGED = 8;
const LONGEST_LABEL = 36;
const MARK = "#b3261e";

/** Plotly reads tags and entities in a label. */
function label(node) {
  const letters = [...nodeName(node)];
  const text = letters.length > LONGEST_LABEL ? `${letters.slice(0, LONGEST_LABEL - 1).join("")}…` : letters.join("");
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function mark(plot, ringed, chosen) {
  const [left, right] = plot.layout.xaxis.range;
  const ring = ({ x, y }) => ({
    type: "circle", xsizemode: "pixel", ysizemode: "pixel", xanchor: x, yanchor: y,
    x0: -8, x1: 8, y0: -8, y1: 8, line: { color: MARK, width: 2 },
  });
  const flag = (node) => ({
    x: node.x, y: node.y, text: label(node), standoff: 8, arrowcolor: MARK, bordercolor: MARK, bgcolor: "white",
    ax: (0.5 - (node.x - left) / (right - left)) * 220, ay: node.y > 0 ? 44 : -44, // towards the middle
  });
  Plotly.relayout(plot, { shapes: ringed.map(ring), annotations: chosen ? [flag(chosen)] : [] });
}

export function startMap(plot) {
  let search = null; // made on first use, as it folds every name
  let shown = JSON.stringify(["", 1]);
  address.bind(byId("map-search"), ["pick"]);
  address.watch(() => {
    const [query, pick] = [address.get("map").trim(), address.pageOf("pick")];
    if (shown === JSON.stringify([query, pick])) return;
    shown = JSON.stringify([query, pick]);
    search ??= new NodeSearch(JSON.parse(byId("places").textContent).map(([type, id, name, x, y]) => ({ type, id, name, x, y })));
    const found = query ? [...search.find(query).keys()] : [];
    const ringed = found.slice(0, MOST_RINGED);
    const hadFocus = byId("map-matches").contains(document.activeElement);
    const buttons = ringed.map((node, at) => {
      const attributes = { type: "button", "aria-pressed": String(at + 1 === pick), onclick: () => address.change({ pick: at + 1 }) };
      return element("button", attributes, nodeName(node), " ", element("span", { class: "aside" }, node.type));
    });
    fill(byId("map-matches"), buttons);
    if (hadFocus) buttons[pick - 1]?.focus();
    const cut = found.length > ringed.length ? `; the best ${whole(ringed.length)} are ringed` : "";
    byId("map-status").textContent = query && `Found ${counted(found.length, "node")}${cut}.`;
    if (query && !plot.layout.xaxis.autorange) Plotly.relayout(plot, { "xaxis.autorange": true, "yaxis.autorange": true });
    mark(plot, ringed, ringed[pick - 1]);
  });
}
