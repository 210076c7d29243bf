// An answer of /explain, as the lookup page shows it.

import { element } from "./dom.js";
import { arrowKey, drawPaths, pathLine } from "./reason.js";
import { aside, nodeLink } from "./views.js";
import { percent } from "./words.js";

const LEAST_SHARE = 0.05;
const MOST_KINDS = 5;

function step(link, from, relations) {
  if (link.relation === null) return { verb: "has", way: from.id === null ? -1 : 1 };
  const { name, directed, source_type } = relations.get(link.relation);
  const isAlong = from.type === source_type && from.id === link.source;
  return { verb: link.negative ? `not ${name}` : name, way: directed ? (isAlong ? 1 : -1) : 0 };
}

const list = (title, items) => [element("h3", {}, title), element("ul", {}, items.map((item) => element("li", {}, item)))];

/** `relations` maps each label to its relation. A forecast has reasons in words in the place of paths. */
export function explanationView({ paths, paths_are_evidence, reasons, evidence, known, probability }, relations) {
  const drawn = paths.map(({ nodes, links }) => ({ nodes, steps: links.map((link, at) => step(link, nodes[at], relations)) }));
  const title = paths_are_evidence ? "Paths that speak for it" : "Paths between them, which this model may not rely on";
  const shares = evidence.filter(({ share }) => share >= LEAST_SHARE).slice(0, MOST_KINDS);
  return [
    known && !reasons && aside(`If this link were not known, the model would give it ${percent(probability)}.`),
    reasons && list("Reasons", reasons),
    drawn.length > 0 && [drawPaths(drawn, nodeLink), list(title, drawn.map((path) => pathLine(path, nodeLink))), arrowKey()],
    !reasons && drawn.length === 0 && element("p", {}, "No short path speaks for this pair."),
    shares.length > 0 && list("What raises its score", shares.map(({ kind, share }) => `${Math.round(100 * share)}%: ${kind}`)),
  ];
}
