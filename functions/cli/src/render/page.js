"use strict";
const byId = (id) => document.getElementById(id);
const sections = [...document.querySelectorAll("main details")].map((node) => {
  const heading = [...node.querySelectorAll("h2, .place")].map((part) => part.textContent);
  const findings = [...node.querySelectorAll("article")].map((item) => ({
    item,
    text: [...heading, item.dataset.id, item.textContent].join(" ").toLowerCase(),
  }));
  return { node, findings };
});

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const chosen = (item, key) => ["", item.dataset[key]].includes(byId(key).value);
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

const openAll = (open) => () => sections.forEach(({ node }) => (node.open = open));
byId("filters").addEventListener("input", filter);
byId("expand").addEventListener("click", openAll(true));
byId("collapse").addEventListener("click", openAll(false));
window.addEventListener("beforeprint", openAll(true));
byId("filters").hidden = sections.length === 0;
filter();
