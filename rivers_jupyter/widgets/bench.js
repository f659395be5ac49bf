const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function render({ model, el }) {
  const hider = parse(`<style>.rv-twin-${model.get("twin")} { display: none; }</style>`);
  el.replaceChildren(parse(model.get("shell")), hider);
  const bench = el.querySelector(".rv-bench");
  const part = Object.fromEntries([...el.querySelectorAll("[data-part]")].map((p) => [p.dataset.part, p]));
  const search = el.querySelector("[type=search]");
  const canvas = new Canvas(part.canvas, el.querySelector(".rv-toolbar"));
  const ask = (verb, target = "") => model.send({ verb, target });
  let chosen = model.get("selected");
  let tab = "Result";
  let isInDoubt = false;

  function light() {
    const query = search.value.trim().toLowerCase();
    const has = (id) => [id, ...(model.get("names")[id] ?? [])].some((name) => name.toLowerCase().includes(query));
    const found = [...canvas.nodes].filter(([id]) => query && has(id)).map(([, node]) => node);
    canvas.light(canvas.nodes.get(chosen), query ? found : null);
    part.inspector.classList.toggle("rv-behind", chosen !== model.get("selected"));
    return found;
  }

  function show(id) {
    if (id !== chosen) withdrawQuestion();
    chosen = id;
    light();
    if (canvas.nodes.has(id)) canvas.reveal(canvas.nodes.get(id));
  }

  function choose(id) {
    if (id === chosen) return;
    show(id);
    ask("select", id);
  }

  // Clicks do not reach a kernel while it runs a cell.
  function enable() {
    const isIdle = !model.get("is_busy");
    // An action is for the range that the kernel knows of, which Enter sends.
    const isRangeTyped = [...part.grid.querySelectorAll("input")].some((box) => box.value !== box.defaultValue);
    bench.classList.toggle("rv-idle", isIdle);
    for (const control of bench.querySelectorAll(":is(button, select, input)[data-do]")) {
      control.disabled = (!isIdle && control !== search) || (isRangeTyped && control.dataset.do === "act");
    }
  }

  function showTab() {
    const panes = [...part.inspector.querySelectorAll("[data-pane]")];
    const shown = panes.find((pane) => pane.dataset.pane === tab) ?? panes[0];
    for (const pane of panes) pane.hidden = pane !== shown;
    for (const button of part.inspector.querySelectorAll("[data-tab]")) {
      button.setAttribute("aria-selected", button.dataset.tab === shown.dataset.pane);
    }
  }

  // Keeps the keyboard's place, which would otherwise fall back to the notebook.
  function fill(holder, html) {
    const focus = holder.contains(document.activeElement) && document.activeElement.dataset;
    holder.innerHTML = html;
    enable();
    showTab();
    if (!focus) return;
    const same = ({ dataset }) => ["do", "tab", "pane"].every((key) => dataset[key] === focus[key]);
    ([...holder.querySelectorAll("button, input, select, [data-pane]")].find(same) ?? part.canvas).focus();
  }

  // A question holds only for the selection, the range and the pipeline that it was asked about.
  function withdrawQuestion() {
    if (part.notice.querySelector("button")) part.notice.replaceChildren();
  }

  function confirmFirst({ dataset, textContent }) {
    const [question, yes, no] = ["span", "button", "button"].map((tag) => document.createElement(tag));
    question.textContent = dataset.confirm;
    Object.assign(yes, { textContent: `Yes, ${textContent}`, className: "rv-primary" });
    Object.assign(yes.dataset, { do: dataset.do, on: dataset.on });
    no.textContent = "No";
    for (const button of [yes, no]) button.onclick = () => setTimeout(withdrawQuestion);
    part.notice.replaceChildren(question, yes, no);
    no.focus();
  }

  function zoom(how) {
    if (how === "fit") canvas.frame(0);
    else canvas.zoom(how === "in" ? 1.3 : 1 / 1.3);
  }

  bench.addEventListener("click", ({ target }) => {
    const control = target.closest("button, .fold");
    const data = control?.dataset ?? {};
    if (data.zoom) zoom(data.zoom);
    else if (data.confirm) confirmFirst(control);
    else if (data.do?.endsWith("_range")) ask(data.do, typedRange(control));
    else if (data.do) ask(data.do, data.on);
    else if (!control && part.canvas.contains(target)) choose(target.closest(".node")?.dataset.step ?? "");
    tab = data.do === "debug" ? "Debug" : (data.tab ?? tab);
    showTab();
  });
  bench.addEventListener("change", ({ target }) => {
    if (target.matches("select")) ask(target.dataset.do, target.closest(".rv-range") ? JSON.stringify([target.value, "", ""]) : target.value);
  });
  for (const touch of ["input", "pointerdown"]) part.grid.addEventListener(touch, enabling(withdrawQuestion));
  watchRanges(part.grid, (range) => ask("range", range));
  search.addEventListener("input", () => light().slice(0, 1).forEach((node) => canvas.reveal(node)));

  bench.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && key === "Enter")) return;
    event.stopPropagation();
    if (target.matches("input") && key === "Enter") ask(target.dataset.do, target.closest(".rv-range") ? typedRange(target) : target.value);
    else if (target !== part.canvas) return;
    else if (key in ARROWS) choose(canvas.neighbour(canvas.nodes.get(chosen), ...ARROWS[key])?.dataset.step ?? "");
    else if (key === "Enter") ask("fold", chosen);
    else if (key === "Escape") choose("");
    else if (key === "/") search.focus();
    else if ("+=-0".includes(key)) zoom({ "-": "out", 0: "fit" }[key] ?? "in");
    else return;
    event.preventDefault();
  });

  // A cell can change a file or a variable unnoticed, so a visit after one asks for a full check.
  for (const visit of ["pointerenter", "focusin"]) {
    bench.addEventListener(visit, () => {
      if (isInDoubt && !model.get("is_busy")) ask("check");
      isInDoubt &&= model.get("is_busy");
    });
  }

  // After a restart the widget is dead, and the static copy takes its place.
  const kernel = model.widget_manager?.kernel;
  function onKernelStatus(_, status) {
    if (["restarting", "autorestarting", "dead"].includes(status)) el.replaceChildren();
  }
  kernel?.statusChanged.connect(onKernelStatus);

  const states = () => recolour(canvas.nodes, model.get("states"), model.get("icons"));
  function enabling(paint) {
    return (value) => {
      paint(value);
      enable();
    };
  }
  paintOnChange(model, {
    header: (html) => (part.header.innerHTML = html),
    controls: (html) => fill(part.controls, html),
    notice: (html) => (part.notice.innerHTML = html),
    graph(svg) {
      canvas.draw(svg);
      states();
      show(chosen);
    },
    states,
    selected: show,
    inspector: (html) => fill(part.inspector, html),
    grid: enabling(rowKeeper(part.grid)),
    rows: enabling(rowKeeper(part.rows)),
    is_busy(isBusy) {
      isInDoubt ||= isBusy;
      withdrawQuestion();
      enable();
    },
    revision: () => ask("catch_up"),
  });

  return () => {
    canvas.resizing.disconnect();
    kernel?.statusChanged.disconnect(onKernelStatus);
  };
}

export default { render };
