// Finding nodes by name or id. server/search.py follows the same rules, and a test holds the two together.

export const EXACT = 1; // the ranks up to this one are exact matches
const [AS_TYPED, BEGINS, WORDS, PARTS] = [0, 2, 3, 4];
const PLAIN = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i", ς: "σ" };

/** Without case, accents and apostrophes, and with one space for any other punctuation. */
export function fold(text) {
  return text
    .replace(/['`´‘’ʼʻ′]/g, "")
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f]/g, "")
    .replace(/[ßæœøłđðþıς]/g, (letter) => PLAIN[letter])
    .replace(/[\p{P}\p{Z}\p{Cc}]+/gu, " ")
    .trim();
}

/** Nodes are `{ type, id, name }`. */
export class NodeSearch {
  #entries;

  constructor(nodes) {
    this.#entries = nodes.map((node) => ({ node, id: fold(node.id), name: fold(node.name ?? "") }));
  }

  /** A map from each matching node to its rank, the best first. Within a rank, the nodes keep their order. */
  find(query) {
    const [typed, folded] = [query.trim(), fold(query)];
    const withoutType = new Map();
    const found = [];
    for (const entry of this.#entries) {
      const { type, id, name } = entry.node;
      if (!withoutType.has(type)) withoutType.set(type, after(folded, `${fold(type)} `));
      const readings = [folded, withoutType.get(type)].filter(Boolean);
      const best = typed === id || typed === name ? AS_TYPED : Math.min(...readings.map((text) => rank(entry, text)));
      if (best <= PARTS) found.push([entry.node, best]);
    }
    found.sort((one, other) => one[1] - other[1]);
    // Someone who types 1 does not mean 10, 21 and 1995.
    const isNumber = [folded, ...withoutType.values()].some((text) => /^\d+$/.test(text));
    return new Map(isNumber && found[0]?.[1] < PARTS ? found.filter(([, place]) => place < PARTS) : found);
  }
}

const after = (text, start) => (text.startsWith(start) ? text.slice(start.length) : "");

function rank({ id, name }, query) {
  const [words, text] = [query.split(" "), ` ${id} ${name} `];
  if (!words.every((word) => text.includes(word))) return Infinity;
  if (id === query || name === query) return EXACT;
  if (id.startsWith(`${query} `) || name.startsWith(`${query} `)) return BEGINS;
  return words.every((word) => text.includes(` ${word} `)) ? WORDS : PARTS;
}
