function typedRange(control) {
  return JSON.stringify([...control.closest(".rv-range").querySelectorAll("select, input")].map((field) => field.value));
}

// Each strip of the partition grid lists the first and the last key of each of its cells.
function watchRanges(holder, choose) {
  let start = null;

  function cellAt(strip, event) {
    const [box, cells] = [strip.getBoundingClientRect(), JSON.parse(strip.dataset.cells)];
    const index = Math.floor(((event.clientX - box.left) / box.width) * cells.length);
    return { cells, index: Math.max(0, Math.min(cells.length - 1, index)) };
  }

  function track(event) {
    const strip = event.target.closest(".rv-strip");
    if (!strip) return null;
    const { cells, index } = cellAt(strip, event);
    strip.title = cells[index].join(" to ");
    if (start === null) return null;
    const [low, high] = [Math.min(start, index), Math.max(start, index)];
    const marker = strip.querySelector("i") ?? strip.appendChild(document.createElement("i"));
    marker.style.left = `${(100 * low) / cells.length}%`;
    marker.style.width = `${(100 * (high - low + 1)) / cells.length}%`;
    return JSON.stringify([strip.dataset.asset, cells[low][0], cells[high].at(-1)]);
  }

  holder.addEventListener("pointerdown", (event) => {
    const strip = event.target.closest(".rv-strip");
    start = strip && !event.button ? cellAt(strip, event).index : null;
    strip?.setPointerCapture(event.pointerId);
  });
  holder.addEventListener("pointermove", track);
  holder.addEventListener("pointerup", (event) => {
    const range = track(event);
    start = null;
    if (range) choose(range);
  });
}
