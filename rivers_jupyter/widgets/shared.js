function parse(html) {
  const holder = document.createElement("template");
  holder.innerHTML = html;
  return holder.content.firstElementChild;
}

function nodesIn(holder) {
  return new Map([...holder.querySelectorAll(".node")].map((node) => [node.dataset.step, node]));
}

// A graph is laid out once, and only recoloured after that.
function recolour(nodes, states, icons) {
  for (const [step, [state, words]] of Object.entries(states)) {
    const node = nodes.get(step);
    if (!node) continue;
    if (!node.classList.contains(`rv-${state}`)) {
      node.classList.replace([...node.classList].find((name) => name.startsWith("rv-")), `rv-${state}`);
      node.querySelector(".icon").setAttribute("d", icons[state]);
    }
    node.querySelector(".progress").textContent = words;
    node.setAttribute("aria-label", `${step}, ${state}`);
  }
}

// A row that has not changed keeps its element, and a drawer stays as the user left it.
function rowKeeper(list) {
  let rows = new Map();
  const chosen = new Map();
  list.addEventListener("click", ({ target }) => {
    const drawer = target.closest("summary")?.parentElement;
    if (drawer?.dataset.drawer) chosen.set(drawer.dataset.drawer, !drawer.open);
  });
  return (texts) => {
    rows = new Map(texts.map((html) => [html, rows.get(html) ?? parse(html)]));
    const wanted = new Set(rows.values());
    for (const row of [...list.children]) if (!wanted.has(row)) row.remove();
    [...wanted].forEach((row, index) => {
      if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
    });
    for (const drawer of list.querySelectorAll("[data-drawer]")) {
      drawer.open = chosen.get(drawer.dataset.drawer) ?? drawer.open;
    }
  };
}

function paintOnChange(model, painters) {
  for (const [trait, paint] of Object.entries(painters)) {
    model.on(`change:${trait}`, () => paint(model.get(trait)));
    paint(model.get(trait));
  }
}
