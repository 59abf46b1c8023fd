// The player beside an ethogram.

class Player {
  /** `onTime(seconds, playedFrom)` is called whenever the picture moves. `playedFrom` is `seconds` unless it played there. */
  constructor(root, onTime) {
    this.find = (selector) => root.querySelector(selector);
    this.onTime = onTime;
    this.speed = this.find(".speed");
    this.speed.addEventListener("change", () => this.playing && this.medium?.play(Number(this.speed.value)));
    this.find("[type=file]").addEventListener("change", async ({ target }) => {
      const [file] = target.files;
      target.value = "";
      if (file) await this.replaceVideo(file);
    });
    new ResizeObserver(() => this.timeline && this.refresh()).observe(this.find(".screen"));
  }

  /** Load a timeline's recording. It can be sought and played at once, and catches up when it is there. */
  async show(timeline) {
    this.close();
    Object.assign(this, { timeline, time: timeline.start });
    const request = (this.request = Symbol());
    const [medium, boxes] = await Promise.all([openMedium(timeline.sources), timeline.loadBoxes()]);
    if (request !== this.request) return medium?.close();
    this.boxes = boxes;
    this.use(medium);
  }

  close() {
    this.medium?.close();
    Object.assign(this, { medium: null, boxes: null, playing: false, request: null });
    this.find(".trouble").hidden = true;
    this.tell("");
  }

  use(medium) {
    this.medium?.close();
    this.medium = medium;
    const trouble = this.find(".trouble");
    trouble.hidden = Boolean(medium);
    if (!medium) {
      const missing = this.timeline.sources[0]?.figures ? "The poses are missing. Keep the folder previews beside this page." : "The video has moved, or this browser cannot play it.";
      trouble.textContent = this.timeline.reason || missing;
      this.tell("", true);
      return this.pause();
    }
    this.find(".screen").prepend(medium.element);
    this.tell(this.describe(medium), Boolean(medium.source.excerpt && medium.source.video));
    if (this.playing) this.play(this.time, this.stop);
    else this.seek(this.time);
  }

  /** Say whatever the user should know of what is shown. */
  describe(medium) {
    const { source, figures } = medium;
    if (source.excerpt) return `The page holds only ${moment(medium.start)} to ${moment(medium.end)} of this recording.`;
    if (figures?.people > 1) return this.timeline.person ? `Person ${this.timeline.person} is blue, and whoever is nearest is orange.` : "The main figure is blue, and the other is orange.";
    if (figures) return "";
    if (source.drawn) return "The recording cannot be played, so this is its drawn copy in videos/.";
    return this.lengthMismatch(medium) || source.warning || "";
  }

  lengthMismatch(medium) {
    const { end } = this.timeline;
    if (Math.abs(medium.end - end) <= Math.max(1, end / 500)) return "";
    return `This video lasts ${moment(medium.end - medium.start)}, but the recording lasted ${moment(end - medium.start)}.`;
  }

  /** Play a file that the user chose in place of a lost one, unless its length shows that it is another recording. */
  async replaceVideo(file) {
    const { timeline } = this;
    const expected = timeline.path.split(/[\\/]/).at(-1);
    const stem = (name) => name.replace(/\.[^.]*$/, "");
    const warning = stem(file.name) === stem(expected) ? "" : `This is ${file.name}, and the recording was ${expected}. Check that they show the same.`;
    const lost = timeline.sources.find((source) => source.video && !source.excerpt && !source.drawn);
    const source = { video: URL.createObjectURL(file), start: lost?.start, warning };
    const medium = await openMedium([source]);
    if (timeline !== this.timeline) return;
    if (!medium) return this.tell(`This browser cannot play ${file.name}.`, true);
    if (this.lengthMismatch(medium)) return this.tell(`${file.name} is not ${expected}. ${this.lengthMismatch(medium)}`, true);
    timeline.sources = [source, ...timeline.sources];
    this.use(medium);
  }

  tell(note, offerChoice = false) {
    this.find(".note span").textContent = note;
    this.find(".note label").hidden = !offerChoice;
  }

  /** Play from `start`, and pause at `stop`. */
  play(start, stop = Infinity) {
    this.stop = stop;
    this.playing = this.find(".trouble").hidden;
    this.seek(start);
    this.medium?.play(Number(this.speed.value));
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.tick());
  }

  pause() {
    this.medium?.pause();
    // On a busy machine the picture runs ahead of the playhead or behind it, and edges are set by the picture.
    if (this.playing) this.medium?.seek(this.time);
    this.playing = false;
    this.refresh();
  }

  toggle() {
    const { start, end } = this.medium ?? this.timeline;
    if (this.playing) this.pause();
    else this.play(this.time < end - 0.1 ? this.time : start);
  }

  seek(time) {
    this.time = clamp(time, this.timeline.start, this.timeline.end);
    this.medium?.seek(this.time);
    this.refresh();
  }

  tick() {
    if (!this.playing || !this.medium) return;
    const before = this.time;
    this.time = Math.min(this.medium.time, this.stop);
    // A hidden tab plays on without ticks, and nobody watched that.
    this.refresh(this.time - before < 2 ? before : this.time);
    if (this.time >= this.stop || this.medium.paused) this.pause();
    else this.frame = requestAnimationFrame(() => this.tick());
  }

  refresh(playedFrom = this.time) {
    const { medium, boxes, timeline, time } = this;
    const overlay = this.find(".overlay");
    medium?.draw();
    overlay.hidden = !boxes || !medium?.source.video || Boolean(medium.source.drawn);
    if (!overlay.hidden) drawBox(overlay, medium.element, boxes, time, timeline.person);
    this.find("[data-do=play]").textContent = this.playing ? "Pause" : "Play";
    this.find(".time").textContent = `${moment(time, 1)} of ${moment(timeline.end)}`;
    this.onTime(time, playedFrom);
  }
}
