// Joins the ethogram, the player, the list, the cards and the review, and hands them the keys.

class Viewer {
  static KEYS = { ArrowLeft: "previous", ArrowRight: "next", ",": "back", ".": "forward", "+": "in", "=": "in", "-": "out", 0: "all", " ": "play", e: "enlarge" };
  /** A bout stays chosen while the playhead is within so many seconds of it, so that its edges can be moved there. */
  static REACH = 3;

  /** `scope` holds the viewer, its data from `viewer.viewer_data`, and the cards that lead to it. */
  constructor(scope) {
    this.root = scope.querySelector(".viewer");
    this.dialog = this.root.closest("dialog");
    this.find = (selector) => this.root.querySelector(selector);
    const data = JSON.parse(scope.querySelector(".viewer-data").textContent);
    const editLog = data.review && new EditLog(data.storageKey, data.timelines.map((entry) => entry.key));
    this.actions = [...data.actions];
    this.colourOf = (action) => data.colours[this.actions.indexOf(action) % data.colours.length];
    this.showsPercent = data.review !== "hits";
    this.timelines = data.timelines.map((entry) => new Timeline(entry, data.actions, editLog, data.exclusive));
    this.queue = Promise.resolve();

    this.ethogram = new Ethogram(this.find(".ethogram"), this);
    this.player = new Player(this.find(".player"), (time, playedFrom) => this.follow(time, playedFrom));
    this.list = this.find(".recordings") && new TimelineList(this.find(".recordings"), this);
    this.cards = [...scope.querySelectorAll("[data-card]")].map((card) => this.addCard(card, data.cards[card.dataset.card]));
    this.keys = { ...Viewer.KEYS };
    this.commands = this.viewingCommands();
    this.review = data.review && new Review(this, data.review, editLog);

    for (const button of scope.querySelectorAll("[data-do]")) button.addEventListener("click", () => this.run(this.commands[button.dataset.do]));
    // A menu that kept the focus would swallow the keys.
    for (const menu of this.root.querySelectorAll("select")) menu.addEventListener("input", () => menu.matches(":hover") && menu.blur());
    this.dialog?.addEventListener("close", () => this.timeline && this.player.pause());
    if (!this.dialog) this.run(() => this.open(this.timelines[0]));
  }

  get timeline() { return this.ethogram.timeline; }
  get chosen() { return this.ethogram.chosen; }

  viewingCommands() {
    const { ethogram, player } = this;
    const stepFrames = (count) => {
      player.pause();
      player.seek(player.time + count / this.timeline.fps);
    };
    return {
      previous: () => this.step(-1),
      next: () => this.step(1),
      back: () => stepFrames(-1),
      forward: () => stepFrames(1),
      in: () => ethogram.zoom(1 / 2),
      out: () => ethogram.zoom(2),
      all: () => ethogram.lookAt(this.timeline),
      play: () => player.toggle(),
      enlarge: () => this.root.classList.toggle("large"),
      close: () => this.dialog.close(),
    };
  }

  /** Run a command after those before it, which may be waiting for a timeline to load. */
  run(command) {
    this.queue = this.queue.then(() => this.say("")).then(command).catch((error) => this.say(error.message));
  }

  say(message) {
    for (const line of this.root.closest(".viewer-scope").querySelectorAll(".message")) line.textContent = message;
  }

  /** Show a timeline, from where its person appears or its annotated part begins. */
  async open(timeline) {
    await timeline.load();
    if (this.dialog && !this.dialog.open) {
      this.dialog.showModal();
      // The focus would be on the button that closes it, and Space would press that.
      this.ethogram.canvas.focus({ preventScroll: true });
    }
    if (timeline === this.timeline) return;
    this.ethogram.show(timeline);
    this.player.show(timeline);
    this.player.seek(timeline.seen?.[0]?.start ?? timeline.start);
    if (timeline.seen?.length) this.ethogram.lookAt({ start: timeline.seen[0].start, end: timeline.seen.at(-1).end });
    if (this.dialog) this.ethogram.lookAt(timeline.guesses[0], 3);
    this.find(".name").textContent = timeline.title;
    this.redraw();
  }

  /** Show the timeline as it now stands. */
  redraw() {
    const { timeline, chosen } = this;
    if (!timeline) return;
    this.ethogram.layOut();
    this.choose([...timeline.bouts, ...(timeline.labelled ?? [])].find((bout) => bout.id === chosen?.id) ?? null);
    this.list?.mark(timeline);
    if (this.find(".own-totals")) showTotals(this.find(".own-totals"), timeline, this);
    this.find(".key .unseen").hidden = !timeline.unseen.length;
    this.find(".key .unfamiliar").hidden = !timeline.unfamiliar.length && !timeline.guesses.some((bout) => bout.unfamiliar);
  }

  choose(bout) {
    this.ethogram.chosen = bout;
    this.ethogram.draw();
    this.find(".chosen").textContent = bout ? this.describe(bout) : "";
  }

  describe(bout) {
    const facts = [`${moment(bout.start, 1)} to ${moment(bout.end, 1)}`, duration(bout.end - bout.start)];
    if (bout.state === "guess" && this.showsPercent && bout.certainty >= 0) facts.push(`${Math.round(bout.certainty)}% sure`);
    if (bout.state === "guess" && bout.unfamiliar) facts.push("unlike the training footage");
    return `${bout.action}${bout.state === "guess" ? "" : ` (${bout.state})`}: ${facts.join(", ")}`;
  }

  playBout(bout) {
    this.player.play(bout.start, bout.end);
    this.ethogram.reveal(bout);
    this.choose(bout);
  }

  /** Answer a click on the ethogram. */
  pick(bout, time) {
    if (bout) return this.playBout(bout);
    this.choose(null);
    this.player.play(time);
  }

  follow(time, playedFrom) {
    const { chosen, ethogram } = this;
    if (playedFrom < time) this.review?.notePlayed(this.timeline, playedFrom, time);
    // A new bout stays chosen until its end is set, however long the picture plays on.
    const isHeld = ethogram.dragged || chosen?.id === this.review?.awaitingEnd;
    if (chosen && !isHeld && Math.max(chosen.start - time, time - chosen.end) > Viewer.REACH) this.choose(null);
    ethogram.follow(time);
    this.review?.showStretchAtHand();
  }

  /** Play the bout after the chosen one (+1) or before it (-1). With none chosen, count from the playhead. */
  async step(direction) {
    const { timeline, timelines, chosen } = this;
    const firstAhead = timeline.bouts.findLastIndex((bout) => bout.start < this.player.time) + 1;
    const position = timeline.bouts.includes(chosen) ? timeline.bouts.indexOf(chosen) + direction : firstAhead + Math.min(direction, 0);
    if (timeline.bouts[position]) return this.playBout(timeline.bouts[position]);
    // Where each timeline is one clip, the arrows go through the cards.
    const neighbour = this.dialog && timelines[timelines.indexOf(timeline) + direction];
    if (!neighbour) return;
    await this.open(neighbour);
    if (neighbour.bouts.length) this.playBout(neighbour.bouts[0]);
  }

  /** Bring a card to life. `about` is from `viewer.Card`. */
  addCard(card, about) {
    const timeline = this.timelines[about.timeline];
    const sources = about.loop ? [about.loop] : timeline.sources;
    // An excerpt is small and at hand, so it comes first.
    new Loop(card, timeline, sources.toSorted((first, second) => Number(Boolean(second.excerpt)) - Number(Boolean(first.excerpt))), about);
    const id = `${about.labelled ? "labelled" : "guess"} ${about.bout}`;
    card.querySelector(".open").addEventListener("click", () => this.run(async () => {
      await this.open(timeline);
      const bout = (about.labelled ? timeline.labelled : timeline.bouts).find((candidate) => candidate.id === id);
      if (bout) this.playBout(bout);
      else this.pick(null, about.start);
      if (!this.dialog) this.root.scrollIntoView();
    }));
    return { card, timeline, id };
  }

  /** Tell how many pixels of the viewer's height are in the window. */
  get pixelsInView() {
    const { top, bottom } = this.root.getBoundingClientRect();
    return this.root.checkVisibility() ? Math.min(bottom, innerHeight) - Math.max(top, 0) : 0;
  }
}

/** Give a key to the viewer that is most in view, wherever the focus is. Typing and the browser's shortcuts are left alone. */
function routeKey(event, viewers) {
  const { target } = event;
  if (event.altKey || target.matches("select, input:not([type=file])")) return;
  const letter = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const key = event.ctrlKey || event.metaKey ? `Control+${letter}` : letter;
  const viewer = viewers.toSorted((first, second) => second.pixelsInView - first.pixelsInView)[0];
  let command = viewer.keys[key];
  if (!command || (key === " " && target.matches("button, summary, input") && !viewer.root.contains(target))) return;
  // A key that is held down steps or zooms on, but must not judge bout after bout unseen.
  if (event.repeat && !(key in Viewer.KEYS)) return;
  if (viewer.pixelsInView <= 0 && command !== "save") {
    if (!viewer.review || key in Viewer.KEYS) return;
    if (command !== "undo") command = "check";
  }
  // What is being judged must be seen.
  if (!(key in Viewer.KEYS) && command !== "save" && !viewer.dialog) viewer.root.scrollIntoView();
  event.preventDefault();
  viewer.run(viewer.commands[command]);
}

const viewers = [...document.querySelectorAll(".viewer-scope")].map((scope) => new Viewer(scope));
if (viewers.length) document.addEventListener("keydown", (event) => routeKey(event, viewers));
