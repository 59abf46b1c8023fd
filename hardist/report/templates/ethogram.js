"use strict";
// The ethogram of one recording: a lane for each action along time, on a canvas that zooms and pans.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** As a player shows it: 1:02:03, or 2:03.4 with one decimal. */
function moment(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals)), minutes = Math.floor(rounded / 60);
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return minutes < 60 ? `${minutes}:${rest}` : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

/** A cleared context that draws in CSS pixels, and is sharp on any screen. */
function freshContext(canvas) {
  const ratio = window.devicePixelRatio;
  canvas.width = Math.round(canvas.clientWidth * ratio);
  canvas.height = Math.round(canvas.clientHeight * ratio);
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  return context;
}

/** Bouts as bars between `top` and `top + height`. Those that fall within one pixel are drawn as one. */
function drawBouts(context, bouts, xOf, [left, right], top, height, colours) {
  let reached = -Infinity, label = null;
  for (const bout of bouts) {
    const start = Math.max(xOf(bout.start), left), end = Math.min(xOf(bout.end), right);
    if (start > right) break;
    if (end < left || (end <= reached && bout.label === label)) continue;
    if (bout.label !== label) context.fillStyle = colours[(label = bout.label)];
    const width = end - start > 4 ? end - start - 1 : Math.max(end - start, 1);
    context.fillRect(start, top, width, height);
    reached = start + width;
  }
}

/** The whole recording in one band, with the labels, if there are any, above what was found. */
function drawSummary(context, recording, [left, right], top, height, colours) {
  const xOf = (time) => left + (time / recording.seconds) * (right - left);
  const sides = [recording.labelled, recording.found].filter(Boolean), each = height / sides.length;
  sides.forEach((bouts, side) => {
    context.fillStyle = "#edf0f5";
    context.fillRect(left, top + side * each, right - left, each - 1);
    drawBouts(context, bouts, xOf, [left, right], top + side * each, each - 1, bouts === recording.found ? colours : colours.map(pale));
  });
}

/** A colour mixed with white. Unlike a transparent one, it does not darken where bars overlap. */
function pale(colour) {
  return `rgb(${colour.slice(1).match(/../g).map((part) => Math.round(0.42 * parseInt(part, 16) + 148))})`;
}

class Ethogram {
  static AXIS = 22;
  static SUMMARY = 30;
  static SHORTEST = 1;
  static STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];

  /** `onPick(bout, time)` is called for a click, with no bout if the click was on none. */
  constructor(canvas, classes, colours, onPick) {
    Object.assign(this, { canvas, classes, colours, onPick, pointers: new Map(), time: 0, chosen: null });
    new ResizeObserver(() => this.draw()).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.scroll(event), { passive: false });
    canvas.addEventListener("dblclick", (event) => this.zoom(1 / 3, this.timeAt(event.offsetX)));
    canvas.addEventListener("pointerdown", (event) => this.press(event));
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", (event) => this.pointers.delete(event.pointerId));
  }

  show(recording) {
    const sides = [recording.labelled, recording.found].filter(Boolean);
    const labels = [...new Set(sides.flat().map((bout) => bout.label))].sort((a, b) => a - b);
    this.lanes = labels.map((label) => ({ label, sides: sides.map((bouts) => bouts.filter((bout) => bout.label === label)) }));
    this.pitch = clamp(Math.floor(230 / labels.length), sides.length > 1 ? 24 : 20, 46);
    Object.assign(this, { recording, chosen: null, time: 0 });
    this.canvas.style.height = `${this.bottom + Ethogram.SUMMARY}px`;
    this.look(0, recording.seconds);
  }

  get bottom() { return Ethogram.AXIS + Math.max(this.lanes.length, 1) * this.pitch; }
  get edges() { return [Math.min(112, this.canvas.clientWidth / 4), this.canvas.clientWidth]; }
  get secondsPerPixel() { return this.span / (this.edges[1] - this.edges[0]); }
  timeAt(x) { return this.from + (x - this.edges[0]) * this.secondsPerPixel; }

  /** Show `span` seconds from `from`, as far as the recording allows. */
  look(from, span) {
    const { seconds } = this.recording;
    this.span = clamp(span, Math.min(Ethogram.SHORTEST, seconds), seconds);
    this.from = clamp(from, 0, seconds - this.span);
    Object.assign(this.canvas.dataset, { from: this.from, span: this.span });
    this.draw();
  }

  zoom(factor, about = this.visible(this.time) ? this.time : this.from + this.span / 2) {
    const span = Math.max(this.span * factor, Ethogram.SHORTEST);
    this.look(about - ((about - this.from) * span) / this.span, span);
  }

  visible(time) { return this.from <= time && time <= this.from + this.span; }

  /** Mark a bout, and bring it into view if it is out of sight or too small to see. */
  choose(bout) {
    this.chosen = bout;
    const length = bout.end - bout.start, tiny = length < 4 * this.secondsPerPixel;
    const span = tiny ? Math.min(Math.max(30 * length, 20), this.span) : this.span;
    if (span !== this.span || !this.visible(bout.start)) this.look(bout.start - span / 3, span);
    else this.draw();
  }

  /** Move the playhead. The view follows when the playhead runs out of it. */
  follow(time) {
    const left = this.visible(this.time) && !this.visible(time) && !this.pointers.size;
    this.time = time;
    if (left) this.look(time - this.span / 10, this.span);
    else this.draw();
  }

  /** The bout at a point, or within a few pixels of it. */
  boutAt(x, y) {
    const place = (y - Ethogram.AXIS) / this.pitch, lane = this.lanes[Math.floor(place)];
    if (!lane || x < this.edges[0]) return null;
    const time = this.timeAt(x), distance = (bout) => Math.max(bout.start - time, time - bout.end);
    const near = lane.sides[Math.floor((place % 1) * lane.sides.length)].filter((bout) => distance(bout) < 4 * this.secondsPerPixel);
    return near.sort((a, b) => distance(a) - distance(b))[0] ?? null;
  }

  describe(bout) {
    const sure = bout.labelled || bout.percent < 0 ? "" : `, ${bout.percent}% sure`;
    const length = `${(bout.end - bout.start).toFixed(1)} s`;
    return `${this.classes[bout.label]}${bout.labelled ? " (labelled)" : ""}: ${moment(bout.start, 1)} to ${moment(bout.end, 1)}, ${length}${sure}`;
  }

  scroll(event) {
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(clamp(event.deltaY, -40, 40) / 100), this.timeAt(event.offsetX));
    else if (sideways) this.look(this.from + event.deltaX * this.secondsPerPixel, this.span);
    else return;
    event.preventDefault();
  }

  press(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, event.offsetX);
    this.travel = this.pointers.size > 1 ? Infinity : 0;
    this.onSummary = event.offsetY > this.bottom;
    if (this.onSummary) this.move(event);
  }

  move(event) {
    const x = event.offsetX, before = this.pointers.get(event.pointerId), [left, right] = this.edges;
    if (before === undefined) {
      const bout = this.boutAt(x, event.offsetY);
      this.canvas.title = bout ? this.describe(bout) : "";
      this.canvas.style.cursor = bout ? "pointer" : "grab";
      return;
    }
    const other = [...this.pointers].find(([id]) => id !== event.pointerId)?.[1];
    this.pointers.set(event.pointerId, x);
    this.travel += Math.abs(x - before);
    if (this.onSummary) this.look(((x - left) / (right - left)) * this.recording.seconds - this.span / 2, this.span);
    else if (other === undefined) this.look(this.from + (before - x) * this.secondsPerPixel, this.span);
    else this.zoom((Math.abs(before - other) + 1) / (Math.abs(x - other) + 1), this.timeAt(other));
  }

  release(event) {
    const clicked = this.pointers.delete(event.pointerId) && this.travel < 5 && !this.onSummary;
    if (clicked && event.offsetX >= this.edges[0]) this.onPick(this.boutAt(event.offsetX, event.offsetY), this.timeAt(event.offsetX));
  }

  draw() {
    if (!this.recording || !this.canvas.clientWidth) return;
    const context = freshContext(this.canvas), { edges, bottom, from, secondsPerPixel } = this, [left, right] = edges;
    const xOf = (time) => left + (time - from) / secondsPerPixel;
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    context.fillStyle = "#f4f6f9";
    for (let top = Ethogram.AXIS; top < bottom; top += this.pitch) context.fillRect(left, top + 1, right - left, this.pitch - 2);
    this.drawAxis(context, xOf);
    this.lanes.forEach((lane, row) => this.drawLane(context, lane, Ethogram.AXIS + row * this.pitch, xOf));
    context.fillStyle = "#697586";
    if (!this.lanes.length) context.fillText("No action was found.", left + 10, Ethogram.AXIS + this.pitch / 2);
    context.fillStyle = "#1c2430";
    if (this.visible(this.time)) context.fillRect(xOf(this.time) - 0.75, Ethogram.AXIS - 4, 1.5, bottom - Ethogram.AXIS + 4);

    drawSummary(context, this.recording, edges, bottom + 10, 16, this.colours);
    const scale = (right - left) / this.recording.seconds;
    context.strokeStyle = "#697586";
    context.lineWidth = 1.5;
    context.strokeRect(left + from * scale + 1, bottom + 8, Math.max(this.span * scale - 2, 2), 19);
  }

  drawAxis(context, xOf) {
    const step = Ethogram.STEPS.find((seconds) => seconds / this.secondsPerPixel > 66) ?? Ethogram.STEPS.at(-1);
    for (let tick = Math.ceil(this.from / step); tick * step <= this.from + this.span; tick++) {
      const x = xOf(tick * step), text = moment(tick * step, step < 1 ? 1 : 0);
      context.fillStyle = "#dde2e9";
      context.fillRect(x, 4, 1, this.bottom - 4);
      context.fillStyle = "#697586";
      if (x + 4 + context.measureText(text).width < this.edges[1]) context.fillText(text, x + 4, 10);
    }
  }

  drawLane(context, lane, top, xOf) {
    const { edges, chosen } = this, each = (this.pitch - 6) / lane.sides.length;
    let name = this.classes[lane.label].slice(0, 60);
    while (name.length > 2 && context.measureText(name).width > edges[0] - 8) name = `${name.slice(0, -2)}…`;
    context.fillStyle = "#1c2430";
    context.fillText(name, 0, top + this.pitch / 2);
    lane.sides.forEach((bouts, side) => {
      const y = top + 3.5 + side * each, colour = this.colours[lane.label];
      drawBouts(context, bouts, xOf, edges, y, each - 1, { [lane.label]: side < lane.sides.length - 1 ? pale(colour) : colour });
      if (!bouts.includes(chosen)) return;
      const start = Math.max(xOf(chosen.start), edges[0]), end = xOf(chosen.end);
      context.strokeStyle = "#1c2430";
      context.lineWidth = 2;
      if (end > start) context.strokeRect(start, y, end - start, each - 1);
    });
  }
}
