// Building elements. Text only ever enters a page as a text node, so users' text stays text.

export const byId = (id) => document.getElementById(id);

/** An attribute that begins with "on" is a listener. Attributes and children that are null or false are left out. */
export function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value); // the lookup page's policy forbids the attribute
    else if (isGiven(value)) node.setAttribute(name, value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(isGiven));
  return node;
}

const isGiven = (value) => value !== null && value !== undefined && value !== false;
