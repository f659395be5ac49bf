const PADDING = 18;
const LEAST_READABLE = 0.72;
const TALLEST = 480;

// Pans, zooms and lights up a graph. None of it needs the kernel.
class Canvas {
  nodes = new Map();
  #edges = [];
  #view = { x: 0, y: 0, scale: 1 };
  #isMoved = false;
  #wasDragged = false;

  constructor(holder, ruler) {
    this.holder = holder;
    this.resizing = new ResizeObserver(() => this.#isMoved || this.frame());
    this.resizing.observe(ruler);
    holder.addEventListener("pointerdown", (event) => this.#drag(event));
    holder.addEventListener("click", (event) => this.#wasDragged && event.stopPropagation(), true);
    holder.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  draw(svg) {
    this.holder.innerHTML = svg;
    this.svg = this.holder.querySelector("svg");
    this.nodes = nodesIn(this.holder);
    const listed = [...this.nodes.values()];
    for (const node of listed) node.setAttribute("role", "img");
    this.#edges = [...this.holder.querySelectorAll(".edge")].map((path) => {
      const [from, to] = path.dataset.ends.split(" ").map((index) => listed[index]);
      return { path, from, to };
    });
    this.frame();
  }

  // The whole graph if that leaves it readable, and otherwise its start.
  frame(least = LEAST_READABLE) {
    const width = this.holder.clientWidth;
    if (!this.svg) this.holder.style.height = "";
    if (!this.svg || !width) return;
    const [w, h] = [this.svg.width.baseVal.value, this.svg.height.baseVal.value];
    const fit = Math.min(1, (width - 2 * PADDING) / w, (TALLEST - 2 * PADDING) / h);
    const scale = Math.max(fit, least);
    const height = Math.min(TALLEST, Math.max(140, h * Math.max(fit, LEAST_READABLE) + 2 * PADDING));
    this.holder.style.height = `${height}px`;
    this.#place(Math.max(PADDING, (width - w * scale) / 2), (height - h * scale) / 2, scale);
    if (scale > fit) {
      const first = [...this.nodes.values()].reduce((a, b) => (centre(b).x < centre(a).x ? b : a));
      this.reveal(this.holder.querySelector(".chosen") ?? first);
    }
    this.#isMoved = least !== LEAST_READABLE;
  }

  zoom(factor, atX = this.holder.clientWidth / 2, atY = this.holder.clientHeight / 2) {
    const { x, y, scale } = this.#view;
    const by = Math.min(3, Math.max(0.005, scale * factor)) / scale;
    this.#isMoved = true;
    this.#place(atX - (atX - x) * by, atY - (atY - y) * by, scale * by);
  }

  reveal(node) {
    const [box, stage] = [node.getBoundingClientRect(), this.holder.getBoundingClientRect()];
    const isWithin = (low, high) => box[low] >= stage[low] && box[high] <= stage[high];
    const isReadable = this.#view.scale >= LEAST_READABLE;
    const scale = isReadable ? this.#view.scale : 1;
    const { x, y } = centre(node);
    this.#place(
      isReadable && isWithin("left", "right") ? this.#view.x : stage.width / 2 - x * scale,
      isReadable && isWithin("top", "bottom") ? this.#view.y : stage.height / 2 - y * scale,
      scale,
    );
  }

  // Lights the nodes that were found or, with no search, all that leads to or from the chosen one.
  light(chosen, found) {
    const lit = new Set(found ?? (chosen ? [chosen] : []));
    for (const [near, far] of chosen && !found ? [["from", "to"], ["to", "from"]] : []) {
      const leaving = Map.groupBy(this.#edges, (edge) => edge[near]);
      const reached = new Set([chosen]);
      for (const node of reached) {
        for (const edge of leaving.get(node) ?? []) {
          reached.add(edge[far]);
          lit.add(edge[far]).add(edge.path);
        }
      }
    }
    this.svg?.classList.toggle("dimmed", Boolean(found ?? chosen));
    for (const part of this.holder.querySelectorAll(".node, .edge")) {
      part.classList.toggle("lit", lit.has(part));
      part.classList.toggle("chosen", part === chosen);
    }
  }

  // The nearest node in a direction. Left and right follow an edge where there is one.
  neighbour(node, dx, dy) {
    const all = [...this.nodes.values()];
    if (!node) return all[0];
    const [near, far] = dx > 0 ? ["from", "to"] : ["to", "from"];
    const joined = dx ? this.#edges.filter((edge) => edge[near] === node).map((e) => e[far]) : [];
    const distance = (other) => {
      const [x, y] = ["x", "y"].map((axis) => centre(other)[axis] - centre(node)[axis]);
      const ahead = x * dx + y * dy;
      return ahead > 1 ? ahead + 3 * Math.abs(x * dy + y * dx) : Infinity;
    };
    const options = (joined.length ? joined : all).filter((other) => distance(other) < Infinity);
    return options.sort((a, b) => distance(a) - distance(b))[0] ?? node;
  }

  #place(x, y, scale) {
    this.#view = { x, y, scale };
    if (this.svg) this.svg.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  }

  #drag(start) {
    if (start.button) return;
    const { x, y, scale } = this.#view;
    const dragging = new AbortController();
    const options = { signal: dragging.signal };
    this.#wasDragged = false;
    const move = (event) => {
      const [dx, dy] = [event.clientX - start.clientX, event.clientY - start.clientY];
      this.#wasDragged ||= Math.hypot(dx, dy) > 4;
      this.#isMoved ||= this.#wasDragged;
      if (this.#wasDragged) this.#place(x + dx, y + dy, scale);
    };
    addEventListener("pointermove", move, options);
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => dragging.abort(), options);
  }

  // A plain wheel has to go on scrolling the notebook. A pinch arrives as Ctrl and the wheel.
  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const stage = this.holder.getBoundingClientRect();
    const factor = Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 120);
    this.zoom(factor, event.clientX - stage.left, event.clientY - stage.top);
  }
}

function centre(node) {
  const { e, f } = node.transform.baseVal.getItem(0).matrix;
  const box = node.querySelector("rect");
  return { x: e + box.width.baseVal.value / 2, y: f + box.height.baseVal.value / 2 };
}
