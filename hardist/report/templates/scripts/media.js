// What players and loops show: a video, or poses as stick figures. Both keep time on the recording's own clock.

class VideoMedium {
  /** `source.start` is the second of the recording's clock at which the video begins. */
  static open(source) {
    return new Promise((resolve, reject) => {
      const video = element("video", { src: source.video, playsInline: true });
      video.onloadedmetadata = () => resolve(new VideoMedium(video, source));
      video.onerror = reject;
    });
  }

  constructor(video, source) {
    this.element = video;
    this.source = source;
    this.start = source.start ?? 0;
    this.end = this.start + video.duration;
  }

  get time() { return this.start + this.element.currentTime; }
  get paused() { return this.element.paused; }
  seek(time) { this.element.currentTime = clamp(time, this.start, this.end) - this.start; }
  pause() { this.element.pause(); }
  draw() {}

  play(speed) {
    this.element.playbackRate = speed;
    // The promise is rejected if the video is paused or closed first, which is no fault.
    this.element.play().catch(() => {});
  }

  close() {
    this.element.remove();
    this.element.removeAttribute("src");
    this.element.load();
  }
}

class FigureMedium {
  static COLOURS = ["#2457c5", "#e07b18"];

  static async open(source) {
    return new FigureMedium(await loadData(source.figures), source);
  }

  /** `figures` is from `pose_data.figure_data`. */
  constructor(figures, source) {
    this.element = element("canvas");
    this.source = source;
    this.figures = figures;
    this.start = figures.start;
    this.end = figures.end;
    const text = atob(figures.points);
    this.bytes = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) this.bytes[at] = text.charCodeAt(at);
    this.speed = 0;
    this.seek(this.start);
    this.observer = new ResizeObserver(() => this.draw());
    this.observer.observe(this.element);
  }

  get time() { return Math.min(this.sought + (this.speed * (performance.now() - this.soughtAt)) / 1000, this.end); }
  get paused() { return !this.speed || this.time === this.end; }
  pause() { this.play(0); }

  seek(time) {
    this.sought = clamp(time, this.start, this.end);
    this.soughtAt = performance.now();
  }

  play(speed) {
    this.seek(this.time);
    this.speed = speed;
  }

  close() {
    this.observer.disconnect();
    this.element.remove();
  }

  /** Give the bytes of the present frame, or null if nobody is in it. Only the runs of frames with somebody are kept. */
  currentFrame() {
    const { fps, runs, people, joints } = this.figures;
    const frame = Math.floor((Math.min(this.time, this.end - ROUNDING) - this.start) * fps + 0.01);
    const size = 2 + 2 * people * joints;
    let row = 0;
    for (const [first, count] of runs) {
      if (first <= frame && frame < first + count) return this.bytes.subarray(size * (row + frame - first), size * (row + frame - first + 1));
      row += count;
    }
    return null;
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!width) return;
    const context = freshContext(this.element);
    context.fillStyle = "#f4f6f9";
    context.fillRect(0, 0, width, height);
    const frame = this.currentFrame();
    if (!frame) {
      Object.assign(context, { fillStyle: "#697586", textAlign: "center" });
      context.fillText("Not in view", width / 2, height / 2);
      return;
    }
    // A frame holds the grid's offset and then every joint, each as two bytes across a square.
    const { people, joints, grid, levels } = this.figures;
    const pointAt = (n) => [(width - height) / 2 + (height * frame[2 * n]) / levels, (height * frame[2 * n + 1]) / levels];
    const spacing = grid * height;
    const [left, top] = pointAt(0);
    context.fillStyle = "#dee3ea";
    for (let x = left % spacing; x < width; x += spacing) context.fillRect(x, 0, 1, height);
    for (let y = top % spacing; y < height; y += spacing) context.fillRect(0, y, width, 1);
    for (let person = 0; person < people; person++) {
      const first = 1 + person * joints;
      if (frame[2 * first] > levels) continue;
      const points = Array.from({ length: joints }, (_, joint) => pointAt(first + joint));
      this.drawFigure(context, points, FigureMedium.COLOURS[person % 2], Math.max(height / 90, 2));
    }
  }

  drawFigure(context, points, colour, thickness) {
    Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth: thickness, lineCap: "round" });
    context.beginPath();
    for (const [from, to] of this.figures.bones) {
      context.moveTo(...points[from]);
      context.lineTo(...points[to]);
    }
    context.stroke();
    for (const point of points) {
      context.beginPath();
      context.arc(...point, thickness, 0, 2 * Math.PI);
      context.fill();
    }
  }
}

/** Open the first of some sources that works, or give null. */
async function openMedium(sources) {
  for (const source of sources) {
    const medium = await (source.figures ? FigureMedium : VideoMedium).open(source).catch(() => null);
    if (medium) return medium;
  }
  return null;
}

/** Draw a person's box over a video. `boxes` is from `pose_data.box_data`, and is interpolated between its rows. */
function drawBox(canvas, video, boxes, time, person) {
  const context = freshContext(canvas);
  const row = boxes.times.findLastIndex((milliseconds) => milliseconds <= 1000 * time + 1);
  const [since, gap] = [1000 * time - boxes.times[row], boxes.times[row + 1] - boxes.times[row]];
  const continues = gap <= boxes.longestGap;
  if (row < 0 || (!continues && since > boxes.longestGap / 2)) return;
  const weight = continues ? since / gap : 0;
  const next = continues ? row + 1 : row;
  const [left, top, right, bottom] = boxes.corners[row].map((value, side) => (value + weight * (boxes.corners[next][side] - value)) / 1000);

  const scale = Math.min(canvas.clientWidth / video.videoWidth, canvas.clientHeight / video.videoHeight);
  const [width, height] = [scale * video.videoWidth, scale * video.videoHeight];
  const [x, y] = [(canvas.clientWidth - width) / 2 + left * width, (canvas.clientHeight - height) / 2 + top * height];
  Object.assign(context, { strokeStyle: "#ffd21f", fillStyle: "#ffd21f", lineWidth: 2.5 });
  context.strokeRect(x, y, (right - left) * width, (bottom - top) * height);
  const name = `person ${person}`;
  const tagWidth = context.measureText(name).width + 8;
  const [tagLeft, tagTop] = [Math.min(x - 1, canvas.clientWidth - tagWidth), Math.max(y - 16, 0)];
  context.fillRect(tagLeft, tagTop, tagWidth, 16);
  context.fillStyle = "#1c2430";
  context.fillText(name, tagLeft + 4, tagTop + 9);
}
