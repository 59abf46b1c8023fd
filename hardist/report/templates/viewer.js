// Joins the list of recordings, the ethogram and the player. A recording's bouts are read when it is first seen.

/** Four numbers a bout: its label, the milliseconds since the last start and to its end, and its percent. */
function unpack(numbers, labelled) {
  const bouts = [];
  for (let at = 0, start = 0; at < numbers.length; at += 4) {
    start += numbers[at + 1];
    bouts.push({ label: numbers[at], start: start / 1000, end: (start + numbers[at + 2]) / 1000, percent: numbers[at + 3], labelled });
  }
  return bouts.sort((a, b) => a.start - b.start);
}

class Viewer {
  constructor(root) {
    const find = (this.find = (selector) => root.querySelector(selector));
    const { classes, colours, recordings } = JSON.parse(find(".about").textContent);
    Object.assign(this, { root, colours, recordings, rows: [...root.querySelectorAll(".list button")] });
    this.ethogram = new Ethogram(find(".ethogram"), classes, colours, (bout, time) => (bout ? this.play(bout) : this.player.play(time)));
    this.player = new Player(find(".player"), (time) => this.ethogram.follow(time));
    this.listen();
    this.watchRows();
    this.open(0);
  }

  recording(number) {
    const recording = this.recordings[number];
    if (!recording.found) {
      const { found, labelled } = JSON.parse(this.rows[number].querySelector("script").textContent);
      Object.assign(recording, { found: unpack(found, false), labelled: labelled && unpack(labelled, true) });
    }
    return recording;
  }

  open(number) {
    const recording = this.recording(number);
    if (recording === this.ethogram.recording) return;
    this.rows.forEach((row, own) => row.setAttribute("aria-current", own === number));
    this.find(".name").textContent = recording.name;
    this.find(".chosen").textContent = "";
    this.ethogram.show(recording);
    this.player.show(recording);
  }

  play(bout) {
    this.ethogram.choose(bout);
    this.find(".chosen").textContent = this.ethogram.describe(bout);
    this.player.play(bout.start, bout.end);
  }

  /** Play the found bout after the chosen one (+1) or before it (-1). With none chosen, count from the playhead. */
  step(direction) {
    const { recording: { found }, chosen, time } = this.ethogram;
    const next = found.findLastIndex((bout) => bout.start < time) + 1;
    const bout = found[found.includes(chosen) ? found.indexOf(chosen) + direction : next + Math.min(direction, 0)];
    if (bout) this.play(bout);
  }

  listen() {
    const { ethogram } = this;
    const commands = {
      previous: () => this.step(-1),
      next: () => this.step(1),
      in: () => ethogram.zoom(1 / 2),
      out: () => ethogram.zoom(2),
      all: () => ethogram.look(0, Infinity),
      play: () => this.player.toggle(),
    };
    const keys = { ArrowLeft: "previous", ArrowRight: "next", "+": "in", "=": "in", "-": "out", 0: "all", " ": "play" };
    for (const button of this.root.querySelectorAll("[data-do]")) button.addEventListener("click", commands[button.dataset.do]);
    ethogram.canvas.addEventListener("keydown", (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      commands[keys[event.key]]();
    });
    this.rows.forEach((row, number) => row.addEventListener("click", () => {
      this.open(number);
      ethogram.canvas.scrollIntoView({ block: "nearest" });
    }));
    for (const link of this.root.closest(".timelines").querySelectorAll("[data-recording]")) link.addEventListener("click", () => this.jump(link.dataset));
    this.find("[type=search]").addEventListener("input", ({ target }) => {
      this.rows.forEach((row, number) => (row.hidden = !this.recordings[number].name.toLowerCase().includes(target.value.toLowerCase())));
    });
    this.find(".order").addEventListener("change", ({ target }) => {
      const rank = (n) => ({ given: n, agreement: this.recordings[n].agreement, count: -this.recordings[n].count })[target.value];
      this.find(".list").append(...[...this.rows.keys()].sort((a, b) => rank(a) - rank(b)).map((number) => this.rows[number]));
    });
  }

  /** Play the bout that a card elsewhere on the page stands for. */
  jump({ recording, side, label, start }) {
    this.open(Number(recording));
    this.play(this.ethogram.recording[side].find((bout) => bout.label === Number(label) && Math.abs(bout.start - start) < 0.001));
    this.root.scrollIntoView();
  }

  /** Draw each row's band when it comes into view. */
  watchRows() {
    const numbers = new Map(this.rows.map((row, number) => [row.querySelector("canvas"), number]));
    const observer = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) {
        if (isIntersecting) drawSummary(freshContext(target), this.recording(numbers.get(target)), [0, target.clientWidth], 0, target.clientHeight, this.colours);
      }
    }, { rootMargin: "200%" });
    for (const canvas of numbers.keys()) observer.observe(canvas);
  }
}

for (const root of document.querySelectorAll(".viewer")) new Viewer(root);
