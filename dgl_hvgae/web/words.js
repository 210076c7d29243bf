// Numbers and nodes as they are shown.

import { element } from "./dom.js";

export const whole = (number) => number.toLocaleString("en");
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export function percent(share) {
  if (share >= 0.995) return ">99%";
  if (share < 1e-6) return "<0.0001%";
  return share.toLocaleString("en", { style: "percent", maximumSignificantDigits: 2 });
}

/** A bare number says little, so it comes with its type, as in the text of a reason. */
export const nodeName = ({ type, id, name }) => name || (/^\d+$/.test(id) ? `${type} ${id}` : id);

/** A node's id, where its name does not show it. */
export function idAside({ id, name }) {
  return Boolean(name) && name !== id && [" ", element("bdi", { class: "aside id" }, id)];
}
