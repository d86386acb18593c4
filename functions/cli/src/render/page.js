"use strict";
/** @type {(id: string) => HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {(id: string) => string} */
const typedIn = (id) => /** @type {HTMLInputElement | HTMLSelectElement} */ (byId(id)).value;
/** @type {NodeListOf<HTMLDetailsElement>} */
const networks = document.querySelectorAll("main details");
const sections = [...networks].map((node) => {
  const heading = [...node.querySelectorAll("h2, .place")].map((part) => part.textContent);
  const findings = [...node.querySelectorAll("article")].map((item) => ({
    item,
    text: [...heading, item.dataset.id, item.textContent].join(" ").toLowerCase(),
  }));
  return { node, findings };
});

/** @returns {void} */
function filter() {
  const words = typedIn("search").toLowerCase().split(/\s+/);
  /** @type {(item: HTMLElement, key: string) => boolean} */
  const chosen = (item, key) => ["", item.dataset[key]].includes(typedIn(key));
  let [shown, all] = [0, 0];
  for (const { node, findings } of sections) {
    for (const { item, text } of findings) {
      const wanted = chosen(item, "outcome") && chosen(item, "reason");
      item.hidden = !(wanted && words.every((word) => text.includes(word)));
      shown += item.hidden ? 0 : 1;
      all += 1;
    }
    node.hidden = findings.every(({ item }) => item.hidden);
  }
  // A search that comes down to a few networks should show them.
  const left = sections.filter(({ node }) => !node.hidden);
  if (shown < all && left.length <= 5) left.forEach(({ node }) => (node.open = true));
  byId("count").textContent = `${shown} of ${all} findings`;
  byId("nothing").hidden = shown > 0 || all === 0;
}

/** @type {(open: boolean) => () => void} */
const openAll = (open) => () => sections.forEach(({ node }) => (node.open = open));
byId("filters").addEventListener("input", filter);
byId("expand").addEventListener("click", openAll(true));
byId("collapse").addEventListener("click", openAll(false));
window.addEventListener("beforeprint", openAll(true));
byId("filters").hidden = sections.length === 0;
filter();
