import "./charts.js";
import { element } from "./dom.js";
import { startMap } from "./map.js";
import { startSuggestions } from "./suggestions.js";
import { whole } from "./words.js";

const MOST_UNFOLDED_ROWS = 24;

// A long table is folded, and does not scroll inside the page, which would trap a finger and cut it off on paper.
for (const box of document.querySelectorAll(".scroll")) {
  const count = box.querySelectorAll("tbody tr").length;
  if (count <= MOST_UNFOLDED_ROWS) continue;
  const onclick = ({ target }) => (target.ariaExpanded = String(!box.classList.toggle("folded")));
  box.classList.add("folded");
  box.after(element("button", { type: "button", "aria-expanded": "false", onclick }, `All ${whole(count)} rows`));
}

// Paper cannot be unfolded.
addEventListener("beforeprint", () => document.querySelectorAll("section > details").forEach((each) => (each.open = true)));

startSuggestions();
const map = document.querySelector("#map .plot");
if (map) startMap(map);
