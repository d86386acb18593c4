"use strict";
/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {(id: string) => string} */
const typedIn = (id) => /** @type {HTMLInputElement | HTMLSelectElement} */ (byId(id)).value;
const folds = [...document.querySelectorAll("details")];
const networks = folds.filter((node) => node.matches("main > *"));
const findings = networks.flatMap((node) => {
  const heading = [...node.querySelectorAll("h2, .place")].map((part) => part.textContent);
  return [...node.querySelectorAll("article")].map((item) => ({
    item,
    text: [...heading, item.dataset.id, item.textContent].join(" ").toLowerCase(),
  }));
});

/** @type {(node: HTMLDetailsElement) => void} */
function recount(node) {
  node.hidden = !node.querySelector("article:not([hidden])");
  /** @type {NodeListOf<HTMLElement>} */
  const badges = node.querySelectorAll(":scope > summary [data-counts]");
  for (const badge of badges) {
    const number = node.querySelectorAll(`article.${badge.dataset.counts}:not([hidden])`).length;
    badge.hidden = number === 0;
    badge.children[0].textContent = `${number}`;
  }
}

/** @returns {void} */
function filter() {
  const search = typedIn("search").trim();
  const words = search.toLowerCase().split(/\s+/);
  /** @type {(item: HTMLElement, key: string) => boolean} */
  const chosen = (item, key) => ["", ...(item.dataset[key] ?? "").split(" ")].includes(typedIn(key));
  for (const { item, text } of findings) {
    const wanted = chosen(item, "outcome") && chosen(item, "reason");
    item.hidden = !(wanted && words.every((word) => text.includes(word)));
  }
  folds.forEach(recount);
  const [shown, all] = [findings.filter(({ item }) => !item.hidden).length, findings.length];
  // A search that comes down to a few networks should show them. What is in order stays folded,
  // unless it is all that a network has left.
  const left = networks.filter((node) => !node.hidden);
  for (const node of shown < all && left.length <= 5 ? left : []) {
    node.open = true;
    const fold = node.querySelector("details");
    if (fold) fold.open = !node.querySelector(":scope > article:not([hidden])");
  }
  byId("count").textContent = `${shown} of ${all} findings`;
  byId("nothing").hidden = shown > 0 || all === 0;
  // The bar is not printed, so the page itself must say that it is not the whole plan.
  const terms = [search, typedIn("outcome").replace("-", " "), typedIn("reason")].filter(Boolean);
  byId("filtered").hidden = shown === all;
  byId("filtered").textContent =
    `The filter "${terms.join('", "')}" leaves ${shown} of ${all} findings. ` +
    "The totals above and the pictures are not filtered.";
}

/** @type {(open: boolean) => void} */
const openAll = (open) => folds.forEach((node) => (node.open = open));
byId("filters").addEventListener("input", filter);
byId("expand").addEventListener("click", () => openAll(true));
byId("collapse").addEventListener("click", () => openAll(false));
window.addEventListener("beforeprint", () => networks.forEach((node) => (node.open = true)));
// After Back, a browser fills the fields in again once this script has run, and may send no event.
window.addEventListener("pageshow", () => window.setTimeout(filter));
byId("filters").hidden = findings.length === 0;
filter();
