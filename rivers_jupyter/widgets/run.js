function render({ model, el }) {
  el.replaceChildren(parse(model.get("shell")));
  const [header, picture, list] = el.querySelectorAll(".rv-card > div");
  let nodes = new Map();
  const states = () => recolour(nodes, model.get("states"), model.get("icons"));

  paintOnChange(model, {
    header: (html) => (header.innerHTML = html),
    graph(svg) {
      picture.innerHTML = svg;
      nodes = nodesIn(picture);
      states();
    },
    states,
    rows: rowKeeper(list),
  });
}

export default { render };
