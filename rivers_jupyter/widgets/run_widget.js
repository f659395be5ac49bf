function parse(html) {
  const holder = document.createElement("template");
  holder.innerHTML = html;
  return holder.content.firstElementChild;
}

function render({ model, el }) {
  el.replaceChildren(parse(model.get("shell")));
  const [header, picture, list] = el.querySelectorAll(".rv-card > div");
  let nodes = new Map();
  let rows = new Map();

  function drawHeader() {
    header.innerHTML = model.get("header");
  }

  // The graph is laid out once, and only recoloured after that.
  function drawGraph() {
    picture.innerHTML = model.get("graph");
    nodes = new Map([...picture.querySelectorAll(".node")].map((node) => [node.dataset.step, node]));
    drawStates();
  }

  function drawStates() {
    for (const [step, [state, words]] of Object.entries(model.get("states"))) {
      const node = nodes.get(step);
      if (!node) continue;
      if (!node.classList.contains(`rv-${state}`)) {
        node.setAttribute("class", `node rv-${state}`);
        node.querySelector(".icon").setAttribute("d", model.get("icons")[state]);
      }
      node.querySelector(".progress").textContent = words;
    }
  }

  // A row that has not changed keeps its element, and so stays as the user folded it.
  function drawRows() {
    rows = new Map(model.get("rows").map((html) => [html, rows.get(html) ?? parse(html)]));
    const wanted = new Set(rows.values());
    for (const row of [...list.children]) if (!wanted.has(row)) row.remove();
    [...wanted].forEach((row, index) => {
      if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
    });
  }

  const painters = { header: drawHeader, graph: drawGraph, states: drawStates, rows: drawRows };
  for (const [trait, paint] of Object.entries(painters)) {
    model.on(`change:${trait}`, paint);
    paint();
  }
}

export default { render };
