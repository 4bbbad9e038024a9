"use strict";
// The page is whole without this. It only regroups, sorts and filters the rows of nodes, and writes nothing but text.
(() => {
  const element = (id) => document.getElementById(id);
  const groups = element("groups");
  if (!element("controls")) return;

  const nodes = [...groups.querySelectorAll("tbody tr")].map((row) => ({
    ...row.dataset,
    all: "All nodes",
    row,
    text: `${row.dataset.pool} ${row.cells[0].textContent} ${row.cells[4].textContent}`.toLowerCase(),
  }));
  const blank = groups.firstElementChild.cloneNode(true);
  blank.querySelector("tbody").replaceChildren();

  const whole = (number) => Math.round(number).toLocaleString("en-US");
  const counted = (number) => `${whole(number)} node${number === 1 ? "" : "s"}`;
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const bill = (members, outcome) =>
    members.filter((node) => [outcome, "Stays"].includes(node.outcome)).reduce((sum, node) => sum + +node.cost, 0);

  function draw() {
    const words = element("find").value.toLowerCase().split(/\s+/);
    const [outcome, key, order] = ["outcome", "group", "order"].map((id) => element(id).value);
    const shown = nodes
      .filter((node) => (!outcome || node.outcome === outcome) && words.every((word) => node.text.includes(word)))
      .sort((one, other) => (order === "name" ? 0 : other[order] - one[order]) || byName(one.name, other.name));

    const byKey = new Map(shown.map((node) => [node[key], []]));
    shown.forEach((node) => byKey.get(node[key]).push(node));
    const unfolded = new Set([...groups.querySelectorAll("[open] > summary > b")].map((name) => name.textContent));
    const areFew = shown.length <= +groups.dataset.mostUnfolded || key === "all";
    const drawn = [...byKey.keys()].sort(byName).map((name) => {
      const members = byKey.get(name);
      const group = blank.cloneNode(true);
      const [title, count, cost] = group.querySelector("summary").children;
      title.textContent = name;
      count.textContent = counted(members.length);
      cost.textContent = `$${whole(bill(members, "Removed"))} → $${whole(bill(members, "Launched"))} a month`;
      group.open = areFew || unfolded.has(name);
      group.querySelector("tbody").append(...members.map((node) => node.row));
      return group;
    });
    groups.replaceChildren(...drawn);
    element("count").textContent = `${whole(shown.length)} of ${counted(nodes.length)}`;
  }

  element("controls").addEventListener("input", draw);
  element("controls").hidden = false;
  draw();
})();
