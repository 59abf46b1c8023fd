// The ethogram of one timeline: a lane for each action along time, on a canvas that zooms and pans.

const INK = "#1c2430", SOFT = "#697586", UNFAMILIAR = "#f0b94d", REVIEWED = "#1d9a74";

/** Mix a colour with white. Unlike a transparent one, it does not darken where bars overlap. */
function pale(colour) {
  return `rgb(${colour.slice(1).match(/../g).map((part) => Math.round(0.42 * parseInt(part, 16) + 148))})`;
}

/** A stretch of time laid along some pixels of a canvas. */
class TimeScale {
  constructor(context, from, span, left, right) {
    Object.assign(this, { context, from, span, left, right });
  }

  x(time) { return this.left + ((time - this.from) / this.span) * (this.right - this.left); }

  /** Call `draw(span, x, width)` for each span in view. Those that fall within one pixel of the last are passed over. */
  each(spans, draw) {
    let reached = -Infinity;
    let action = null;
    for (const span of spans) {
      const start = Math.max(this.x(span.start), this.left);
      const end = Math.min(this.x(span.end), this.right);
      if (start > this.right) break;
      if (end < this.left || (end <= reached && span.action === action && end - start < 1)) continue;
      const width = Math.max(end - start, 1);
      draw(span, start, width);
      reached = start + width;
      action = span.action;
    }
  }

  fill(spans, top, height, style) {
    this.context.fillStyle = style;
    this.each(spans, (_, x, width) => this.context.fillRect(x, top, width, height));
  }

  /** Draw bouts as bars: pale for a label, hollow if rejected. */
  bars(bouts, top, height, colourOf) {
    const { context } = this;
    this.each(bouts, (bout, x, width) => {
      const colour = colourOf(bout.action);
      context.fillStyle = context.strokeStyle = bout.state === "labelled" ? pale(colour) : colour;
      context.lineWidth = 1;
      if (bout.state === "rejected") context.strokeRect(x + 0.5, top + 0.5, width - 1, height - 1);
      else context.fillRect(x, top, width > 4 ? width - 1 : width, height);
    });
  }

  /** Cover the time that was not seen with stripes, so that it looks unlike time in which nothing happens. */
  hatch(spans, top, height) {
    if (!spans.length) return;
    const tile = element("canvas", { width: 6, height: 6 }).getContext("2d");
    tile.fillStyle = "#dfe3ea";
    tile.fillRect(0, 0, 6, 6);
    tile.fillStyle = "#aab3c0";
    for (let n = 0; n < 6; n++) tile.fillRect(n, 5 - n, 1, 1);
    this.fill(spans, top, height, this.context.createPattern(tile.canvas, "repeat"));
  }
}

/** Draw a whole timeline in one band, with the labels, if there are any, above what was found. */
function drawBand(context, timeline, [left, right], top, height, colourOf) {
  const scale = new TimeScale(context, timeline.start, timeline.end - timeline.start, left, right);
  const sides = [timeline.labelled, timeline.bouts].filter(Boolean);
  scale.fill([timeline], top, height - 1, "#f1f3f7");
  scale.hatch(timeline.unseen, top, height - 1);
  sides.forEach((bouts, side) => scale.bars(bouts, top + (side * height) / sides.length, height / sides.length - 1, colourOf));
}

class Ethogram {
  static AXIS = 28;
  static BAND = 30;
  static SHORTEST = 1;
  static GRIP = 6;
  static STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];

  /**
   * `viewer` gives `colourOf(action)`, `describe(bout)` and `pick(bout, time)`, where the bout is null for a click on
   * none. If `onDrag(edge, time, done)` is set later, the chosen bout's edges can be dragged.
   */
  constructor(canvas, viewer) {
    Object.assign(this, { canvas, viewer, pointers: new Map(), time: 0, chosen: null, dragged: null });
    new ResizeObserver(() => this.draw()).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.scroll(event), { passive: false });
    canvas.addEventListener("dblclick", (event) => this.zoom(1 / 3, this.timeAt(event.offsetX)));
    canvas.addEventListener("pointerdown", (event) => this.press(event));
    canvas.addEventListener("pointermove", (event) => (this.pointers.has(event.pointerId) ? this.drag(event) : this.hover(event)));
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", (event) => {
      this.pointers.delete(event.pointerId);
      this.dragged = null;
    });
  }

  show(timeline) {
    Object.assign(this, { timeline, chosen: null, time: timeline.start });
    this.layOut();
    this.lookAt(timeline);
  }

  /** Give each action that occurs a lane. */
  layOut() {
    const sides = [this.timeline.labelled, this.timeline.bouts].filter(Boolean);
    const occurring = new Set(sides.flat().map((bout) => bout.action));
    const actions = this.viewer.actions.filter((action) => occurring.has(action));
    this.lanes = actions.map((action) => ({ action, sides: sides.map((bouts) => bouts.filter((bout) => bout.action === action)) }));
    this.pitch = clamp(Math.floor(230 / actions.length), sides.length > 1 ? 24 : 20, 46);
    this.canvas.style.height = `${this.bottom + Ethogram.BAND}px`;
  }

  get bottom() { return Ethogram.AXIS + Math.max(this.lanes.length, 1) * this.pitch; }
  get edges() { return [Math.min(112, this.canvas.clientWidth / 4), this.canvas.clientWidth]; }
  get secondsPerPixel() { return this.span / (this.edges[1] - this.edges[0]); }
  timeAt(x) { return this.from + (x - this.edges[0]) * this.secondsPerPixel; }
  visible(time) { return this.from <= time && time <= this.from + this.span; }

  /** Show `span` seconds from `from`, as far as the recording allows. */
  look(from, span) {
    const { start, end } = this.timeline;
    this.span = clamp(span, Math.min(Ethogram.SHORTEST, end - start), end - start);
    this.from = clamp(from, start, end - this.span);
    Object.assign(this.canvas.dataset, { from: this.from, span: this.span });
    this.draw();
  }

  /** Show a span, with `margin` seconds on either side. */
  lookAt({ start, end }, margin = (end - start) / 20) { this.look(start - margin, end - start + 2 * margin); }

  zoom(factor, about = this.visible(this.time) ? this.time : this.from + this.span / 2) {
    const span = Math.max(this.span * factor, Ethogram.SHORTEST);
    this.look(about - ((about - this.from) * span) / this.span, span);
  }

  /** Bring a bout into view if it is out of sight, or too small to take hold of. */
  reveal(bout) {
    const length = bout.end - bout.start;
    if (length < 2 * Ethogram.GRIP * this.secondsPerPixel && this.span > 12) this.lookAt(bout, Math.max(4 * length, 5));
    else if (!this.visible(bout.start) || !this.visible(bout.end)) this.lookAt(bout, Math.max((this.span - length) / 2, length / 10));
  }

  /** Move the playhead. The view follows when the playhead runs out of it. */
  follow(time) {
    const ranOut = this.visible(this.time) && !this.visible(time) && !this.pointers.size;
    this.time = time;
    if (ranOut) this.look(time - this.span / 10, this.span);
    else this.draw();
  }

  /** Find the bout at a pointer, or within a few pixels of it. */
  boutAt({ offsetX, offsetY }) {
    const place = (offsetY - Ethogram.AXIS) / this.pitch;
    const lane = this.lanes[Math.floor(place)];
    if (!lane || offsetX < this.edges[0]) return null;
    const time = this.timeAt(offsetX);
    const distance = (bout) => Math.max(bout.start - time, time - bout.end);
    const near = lane.sides[Math.floor((place % 1) * lane.sides.length)].filter((bout) => distance(bout) < 4 * this.secondsPerPixel);
    return near.sort((first, second) => distance(first) - distance(second))[0] ?? null;
  }

  /** Tell which edge of the chosen bout a pointer is on: "start", "end" or null. */
  edgeAt({ offsetX, offsetY, pointerType }) {
    const lane = this.lanes[Math.floor((offsetY - Ethogram.AXIS) / this.pitch)];
    if (!this.onDrag || !this.chosen || lane?.action !== this.chosen.action) return null;
    const pixelsTo = (edge) => Math.abs(this.chosen[edge] - this.timeAt(offsetX)) / this.secondsPerPixel;
    const edge = pixelsTo("start") < pixelsTo("end") ? "start" : "end";
    return pixelsTo(edge) <= Ethogram.GRIP * (pointerType === "touch" ? 3 : 1) ? edge : null;
  }

  scroll(event) {
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(clamp(event.deltaY, -40, 40) / 100), this.timeAt(event.offsetX));
    else if (sideways) this.look(this.from + event.deltaX * this.secondsPerPixel, this.span);
    else return;
    event.preventDefault();
  }

  hover(event) {
    if (!this.timeline) return;
    const bout = this.boutAt(event);
    this.canvas.title = bout ? this.viewer.describe(bout) : "";
    this.canvas.style.cursor = this.edgeAt(event) ? "ew-resize" : bout ? "pointer" : "grab";
  }

  press(event) {
    if (!this.timeline) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, event.offsetX);
    this.travel = this.pointers.size > 1 ? Infinity : 0;
    this.heldEdge = this.pointers.size > 1 ? null : this.edgeAt(event);
    this.onBand = event.offsetY > this.bottom;
    if (this.onBand) this.drag(event);
  }

  drag(event) {
    const x = event.offsetX;
    const before = this.pointers.get(event.pointerId);
    const otherFinger = [...this.pointers].find(([id]) => id !== event.pointerId)?.[1];
    const [left, right] = this.edges;
    const { start, end } = this.timeline;
    this.pointers.set(event.pointerId, x);
    this.travel += Math.abs(x - before);
    if (this.heldEdge) this.onDrag(this.heldEdge, this.timeAt(x), false);
    else if (this.onBand) this.look(start + ((x - left) / (right - left)) * (end - start) - this.span / 2, this.span);
    else if (otherFinger === undefined) this.look(this.from + (before - x) * this.secondsPerPixel, this.span);
    else this.zoom((Math.abs(before - otherFinger) + 1) / (Math.abs(x - otherFinger) + 1), this.timeAt(otherFinger));
  }

  release(event) {
    if (!this.pointers.delete(event.pointerId) || this.onBand) return;
    const time = this.timeAt(event.offsetX);
    if (this.dragged) this.onDrag(this.heldEdge ?? "end", time, true);
    else if (this.travel < 5 && event.offsetX >= this.edges[0]) this.viewer.pick(this.boutAt(event), time);
  }

  draw() {
    if (!this.timeline || !this.canvas.clientWidth) return;
    const { timeline, edges, bottom } = this;
    const { AXIS } = Ethogram;
    const context = freshContext(this.canvas);
    const scale = new TimeScale(context, this.from, this.span, ...edges);
    for (let top = AXIS; top < bottom; top += this.pitch) scale.fill([timeline], top + 1, this.pitch - 2, "#f4f6f9");
    scale.hatch(timeline.unseen, AXIS + 1, bottom - AXIS - 2);
    scale.fill(timeline.reviewed, AXIS + 1, bottom - AXIS - 2, "#dcf2e8");
    this.drawAxis(scale);
    scale.fill(timeline.unfamiliar, AXIS - 9, 4, UNFAMILIAR);
    scale.fill(timeline.reviewed, AXIS - 4, 4, REVIEWED);
    this.lanes.forEach((lane, row) => this.drawLane(scale, lane, AXIS + row * this.pitch));
    context.fillStyle = SOFT;
    if (!this.lanes.length) context.fillText("No action was found.", edges[0] + 10, AXIS + this.pitch / 2);
    context.fillStyle = INK;
    if (this.visible(this.time)) context.fillRect(scale.x(this.time) - 0.75, AXIS - 10, 1.5, bottom - AXIS + 10);

    drawBand(context, timeline, edges, bottom + 10, 16, this.viewer.colourOf);
    const band = new TimeScale(context, timeline.start, timeline.end - timeline.start, ...edges);
    Object.assign(context, { strokeStyle: SOFT, lineWidth: 1.5 });
    band.each([{ start: this.from, end: this.from + this.span }], (_, x, width) => context.strokeRect(x + 1, bottom + 8, Math.max(width - 2, 2), 19));
  }

  drawAxis(scale) {
    const { context } = scale;
    const step = Ethogram.STEPS.find((seconds) => seconds / this.secondsPerPixel > 66) ?? Ethogram.STEPS.at(-1);
    for (let tick = Math.ceil(this.from / step); tick * step <= this.from + this.span; tick++) {
      const x = scale.x(tick * step);
      const text = moment(tick * step, step < 1 ? 1 : 0);
      context.fillStyle = "#dde2e9";
      context.fillRect(x, 4, 1, this.bottom - 4);
      context.fillStyle = SOFT;
      if (x + 4 + context.measureText(text).width < scale.right) context.fillText(text, x + 4, 10);
    }
  }

  drawLane(scale, lane, laneTop) {
    const { context } = scale;
    const height = (this.pitch - 6) / lane.sides.length - 1;
    let name = lane.action.slice(0, 60);
    while (name.length > 2 && context.measureText(name).width > scale.left - 8) name = `${name.slice(0, -2)}…`;
    context.fillStyle = INK;
    context.fillText(name, 0, laneTop + this.pitch / 2);
    lane.sides.forEach((bouts, side) => {
      const top = laneTop + 3.5 + side * (height + 1);
      scale.bars(bouts, top, height, this.viewer.colourOf);
      scale.fill(bouts.filter((bout) => bout.unfamiliar && bout.state === "guess"), top, 4, UNFAMILIAR);
      if (!bouts.includes(this.chosen)) return;
      Object.assign(context, { strokeStyle: INK, fillStyle: INK, lineWidth: 2 });
      scale.each([this.dragged ?? this.chosen], (_, x, width) => {
        context.strokeRect(x, top, width, height);
        if (this.onDrag) for (const edge of [x, x + width]) context.fillRect(edge - 2.5, top + height / 4, 5, height / 2);
      });
    });
  }
}
