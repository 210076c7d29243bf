// A reason's paths, in a line of text and as a small drawn graph.
// A path is `{ nodes, steps }`. A step is `{ verb, way }`, where `way` is 1 along the path, -1 against it, or 0.
// `show(node)` gives a node's content, such as a link.

import { element, shape } from "./dom.js";

const [BOX, GAP] = [52, 58]; // heights, in pixels

export const arrow = ({ verb, way }) => `${way < 0 ? "←" : "–"}${verb}${way > 0 ? "→" : "–"}`;

export function pathLine({ nodes, steps }, show) {
  const rest = steps.map((step, at) => [" ", element("span", { class: "arrow" }, arrow(step)), " ", show(nodes[at + 1])]);
  return [show(nodes[0]), rest];
}

export function arrowKey() {
  const entry = (step, meaning) => [element("b", {}, `A ${arrow(step)} B`), ` ${meaning} `];
  return element(
    "p",
    { class: "aside key" },
    "A reason is a chain of known links from the source to the target. ",
    entry({ verb: "likes", way: 1 }, "means that A likes B,"),
    entry({ verb: "likes", way: -1 }, "that B likes A, and"),
    entry({ verb: "knows", way: 0 }, "that the link has no direction."),
    element("b", {}, "not likes"),
    " is a pair that is known to be no link, and ",
    element("b", {}, "has"),
    " leads to an attribute.",
  );
}

/** The paths share their two ends, and run from top to bottom. Screen readers get `pathLine` in its place. */
export function drawPaths(paths, show) {
  // Of three paths, each rotation puts another in the middle, where it can share boxes on both sides.
  const layouts = paths.map((_, at) => layOut([...paths.slice(at), ...paths.slice(0, at)]));
  const [{ layers, edges }] = layouts.sort((one, other) => one.edges.length - other.edges.length);
  const height = layers.length * (BOX + GAP) - GAP;
  const boxes = layers.flatMap((layer, depth) =>
    layer.filter(({ node }) => node).map(({ node, x }) => {
      const isEnd = depth === 0 || depth === layers.length - 1;
      const style = { left: `${x}%`, top: `${top(depth)}px`, height: `${BOX}px`, width: `${isEnd ? 70 : 96 / layer.length}%` };
      return element("div", { class: isEnd ? "box end" : "box", style }, element("span", {}, show(node)));
    }),
  );
  const drawing = element(
    "div",
    { class: "drawing", "aria-hidden": "true", style: { height: `${height}px`, maxWidth: `${260 + 140 * paths.length}px` } },
    shape("svg", { width: "100%", height }, arrowhead(), edges.map(lines)),
    edges.map((edge) => verbLabel(edge, layers)),
    boxes,
  );
  for (const link of drawing.querySelectorAll("a")) link.tabIndex = -1;
  return drawing;
}

const top = (depth) => depth * (BOX + GAP);

/**
 * Paths share a box where they pass one node by the same steps, if they lie side by side, so that no edges cross.
 * A short path bends at empty slots.
 */
function layOut(paths) {
  const last = Math.max(paths.length > 1 ? 2 : 1, ...paths.map(({ steps }) => steps.length));
  const layers = Array.from({ length: last + 1 }, () => []);
  const edges = new Map();
  const slot = (depth, key, node) => {
    const layer = layers[depth];
    if (layer.at(-1)?.key !== key) layer.push({ node, depth, key, place: layer.length });
    return layer.at(-1);
  };
  paths.forEach(({ nodes, steps }, number) => {
    let slots = [slot(0, "end", nodes[0])];
    steps.forEach((step, at) => {
      const [node, isLast] = [nodes[at + 1], at === steps.length - 1];
      while (isLast && slots.at(-1).depth < last - 1) slots.push(slot(slots.at(-1).depth + 1, number, null));
      slots.push(isLast ? slot(last, "end", node) : slot(at + 1, JSON.stringify([node, step, steps[at + 1]]), node));
      edges.set(JSON.stringify(slots.map(({ depth, place }) => [depth, place])), { ...step, slots });
      slots = slots.slice(-1);
    });
  });
  for (const each of layers.flat()) each.x = (100 * (each.place + 0.5)) / layers[each.depth].length;
  return { layers, edges: [...edges.values()] };
}

/** An edge's corners. They lean towards their neighbours, so that the arrowheads at one box stay apart. */
function corners({ slots }) {
  const leaning = (slot, other) => slot.x + 0.2 * (other.x - slot.x);
  const bends = slots.slice(1, -1).flatMap(({ x, depth }) => [[x, top(depth)], [x, top(depth) + BOX]]);
  const [first, last] = [slots[0], slots.at(-1)];
  return [[leaning(first, slots[1]), top(first.depth) + BOX], ...bends, [leaning(last, slots.at(-2)), top(last.depth)]];
}

function lines(edge) {
  const points = corners(edge);
  return points.slice(1).map(([x, y], at) =>
    shape("line", {
      x1: `${points[at][0]}%`,
      y1: points[at][1],
      x2: `${x}%`,
      y2: y,
      "marker-start": edge.way < 0 && at === 0 && "url(#arrowhead)",
      "marker-end": edge.way > 0 && at === points.length - 2 && "url(#arrowhead)",
    }),
  );
}

function verbLabel(edge, layers) {
  const points = corners(edge);
  const [from, to] = points.length > 2 ? points.slice(1, 3) : points;
  const widths = edge.slots.map(({ depth }) => layers[depth].length);
  const along = points.length > 2 ? 0.5 : 0.5 + 0.1 * Math.sign(widths[1] - widths[0]); // where the edges fan out
  const [x, y] = from.map((start, axis) => start + along * (to[axis] - start));
  const style = { left: `${x}%`, top: `${y}px`, maxWidth: `${70 / Math.max(...widths)}%` };
  return element("span", { class: "verb", title: edge.verb, style }, edge.verb);
}

function arrowhead() {
  const size = { viewBox: "0 0 10 10", refX: 10, refY: 5, markerWidth: 7, markerHeight: 7 };
  return shape("marker", { id: "arrowhead", orient: "auto-start-reverse", ...size }, shape("path", { d: "M0 0L10 5L0 10z" }));
}
