// The player beside an ethogram. It plays a video, or poses as stick figures.

/** Scripts in previews/ call this with their poses. A page on a disk may load scripts, but no data files. */
const awaitedFigures = new Map();
window.hardistFigures = (key, figures) => awaitedFigures.get(key)?.(figures);

/** Stick figures on a canvas, with as much of a video element's interface as `Player` uses. */
class FigureScreen {
  constructor(canvas, colours) {
    Object.assign(this, { canvas, colours, paused: true, currentTime: 0, playbackRate: 1, figures: null });
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  load(link, onError) {
    Object.assign(this, { link, figures: null, currentTime: 0, paused: true });
    awaitedFigures.set(link, (figures) => {
      if (this.link !== link) return;
      const text = atob(figures.points), points = new Uint8Array(text.length);
      for (let at = 0; at < text.length; at++) points[at] = text.charCodeAt(at);
      const stride = 2 + 2 * figures.people * figures.joints;
      this.figures = { ...figures, points, stride, frames: points.length / stride };
      this.draw();
    });
    const script = Object.assign(document.createElement("script"), { src: link });
    script.onload = () => script.remove();
    script.onerror = () => this.link === link && onError();
    document.head.append(script);
  }

  async play() { this.paused = false; }
  pause() { this.paused = true; }

  advance(seconds) {
    if (!this.figures) return;
    const end = this.figures.frames / this.figures.fps;
    this.currentTime = Math.min(this.currentTime + seconds * this.playbackRate, end);
    if (this.currentTime === end) this.pause();
    this.draw();
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width) return;
    const context = freshContext(this.canvas);
    context.fillStyle = "#f4f6f9";
    context.fillRect(0, 0, width, height);
    if (!this.figures) return;
    const { points, stride, frames, fps, people, joints, bones, grid, levels } = this.figures;
    const first = stride * clamp(Math.floor(this.currentTime * fps), 0, frames - 1);
    // A frame holds the grid's offset and then every joint, each as two bytes across a square.
    const pointAt = (n) => [(width - height) / 2 + (height * points[first + 2 * n]) / levels, (height * points[first + 2 * n + 1]) / levels];
    const spacing = grid * height, [left, top] = pointAt(0);
    context.fillStyle = "#dee3ea";
    for (let x = left % spacing; x < width; x += spacing) context.fillRect(x, 0, 1, height);
    for (let y = top % spacing; y < height; y += spacing) context.fillRect(0, y, width, 1);
    Object.assign(context, { lineWidth: 3, lineCap: "round" });
    for (let person = 0; person < people; person++) {
      const own = 1 + person * joints;
      if (points[first + 2 * own] > levels) continue;
      context.strokeStyle = context.fillStyle = this.colours[person % this.colours.length];
      context.beginPath();
      for (const [a, b] of bones) {
        context.moveTo(...pointAt(own + a));
        context.lineTo(...pointAt(own + b));
      }
      context.stroke();
      for (let joint = 0; joint < joints; joint++) {
        context.beginPath();
        context.arc(...pointAt(own + joint), 3, 0, 2 * Math.PI);
        context.fill();
      }
    }
  }
}

class Player {
  /** `onTime(seconds)` is called whenever the picture moves. */
  constructor(root, onTime) {
    const find = (selector) => root.querySelector(selector);
    Object.assign(this, { onTime, video: find("video"), trouble: find(".trouble"), button: find("[data-do=play]"), clock: find(".time"), speed: find(".speed") });
    this.figures = new FigureScreen(find("canvas"), ["#2457c5", "#e07b18"]);
    this.screen = this.video;
    this.video.addEventListener("error", () => this.tryNextLink());
    this.video.addEventListener("play", () => this.run());
    this.video.addEventListener("seeked", () => this.report());
    // The browser's own controls would cover the picture whenever it is paused.
    this.video.addEventListener("pointerenter", () => (this.video.controls = true));
    this.video.addEventListener("mouseleave", () => (this.video.controls = false));
    this.speed.addEventListener("change", () => (this.screen.playbackRate = Number(this.speed.value)));
    find("input").addEventListener("change", (event) => {
      if (!event.target.files.length) return;
      Object.assign(this.recording, { video: [URL.createObjectURL(event.target.files[0])], figures: "" });
      this.show(this.recording);
      event.target.value = "";
    });
  }

  show(recording) {
    this.screen.pause();
    Object.assign(this, { recording, links: [...recording.video], stop: Infinity, wanted: null });
    this.screen = recording.figures ? this.figures : this.video;
    this.display(recording.figures ? this.figures.canvas : this.video);
    if (recording.figures) this.figures.load(recording.figures, () => this.giveUp("The poses are missing. Keep the folder previews beside this page."));
    else this.tryNextLink();
    this.report();
  }

  /** Play from `start`, and pause at `stop`. */
  play(start, stop = Infinity) {
    Object.assign(this, { stop, wanted: start });
    if (!this.trouble.hidden) return this.onTime(start);
    Object.assign(this.screen, { currentTime: start, playbackRate: Number(this.speed.value) });
    // The promise is rejected if another recording or link is loaded first, which is no fault.
    this.screen.play().catch(() => {});
    this.run();
  }

  toggle() {
    const time = this.screen.currentTime;
    if (this.screen.paused) this.play(time < this.recording.seconds - 0.1 ? time : 0);
    else this.screen.pause();
  }

  tryNextLink() {
    if (this.screen !== this.video) return;
    if (!this.links.length) return this.giveUp(this.recording.reason || "The video has moved, or this browser cannot play it.");
    this.video.src = this.links.shift();
    if (this.wanted !== null) this.play(this.wanted, this.stop);
  }

  giveUp(reason) {
    this.screen.pause();
    this.trouble.querySelector("p").textContent = reason;
    this.display(this.trouble);
  }

  display(shown) {
    for (const element of [this.video, this.figures.canvas, this.trouble]) element.hidden = element !== shown;
  }

  /** Keep the clock and the playhead in step until the screen pauses. */
  run() {
    cancelAnimationFrame(this.frame);
    let before = null;
    const tick = (now) => {
      if (this.screen === this.figures && !this.figures.paused) this.figures.advance(Math.min((now - (before ?? now)) / 1000, 0.25));
      before = now;
      if (this.screen.currentTime >= this.stop) {
        this.screen.pause();
        this.stop = Infinity;
      }
      this.report();
      if (!this.screen.paused) this.frame = requestAnimationFrame(tick);
    };
    this.frame = requestAnimationFrame(tick);
  }

  report() {
    const time = this.trouble.hidden ? this.screen.currentTime : 0;
    this.button.textContent = this.screen.paused ? "Play" : "Pause";
    this.clock.textContent = `${moment(time, 1)} of ${moment(this.recording.seconds)}`;
    this.onTime(time);
  }
}
