// Correcting what the model found: choosing what to check next, the edits, and saving them.

class Review {
  static SHORTEST = 0.04;
  static NEW_SECONDS = 1;
  /** What `clips.py` calls the answer for a clip that the model could not label. */
  static NO_LABEL = "no label";
  static KEYS = { a: "accept", x: "reject", s: "check", n: "add", i: "startHere", o: "endHere", w: "acceptStretch", l: "type", u: "undo" };

  /** `mode` is "bouts", "stretches", "hits" or "clips"; see `viewer.ReviewMode`. */
  constructor(viewer, mode, editLog) {
    Object.assign(this, { viewer, mode, editLog, panel: viewer.find(".review"), visited: new Set(), played: new Map() });
    this.labelInput = this.panel.querySelector(".label");
    this.labelInput.addEventListener("keydown", ({ key }) => key === "Enter" && viewer.run(() => this.relabelAsTyped()));
    viewer.ethogram.onDrag = (edge, time, done) => this.drag(edge, time, done);
    const names = [...Object.values(Review.KEYS), "save"];
    Object.assign(viewer.commands, Object.fromEntries(names.map((name) => [name, () => this[name]()])));
    Object.assign(viewer.keys, Review.KEYS, { "Control+z": "undo", "Control+s": "save" });
    for (let number = 1; number <= 9; number++) {
      viewer.commands[`label${number}`] = () => viewer.actions[number - 1] && this.change({ action: viewer.actions[number - 1] });
      viewer.keys[number] = `label${number}`;
    }
    // The same page may be open in another tab.
    addEventListener("storage", () => {
      editLog.read();
      this.refresh(viewer.timelines.filter((timeline) => timeline.guesses));
    });
    addEventListener("beforeunload", (event) => !editLog.lasting && !editLog.saved && editLog.edits.length && event.preventDefault());
    this.refresh([]);
  }

  // What to check next

  /** Go on to the next thing that has been neither judged nor skipped. When none is left, go through the skipped again. */
  async check() {
    const findNext = () => (this.mode === "stretches" ? this.nextStretch() : this.nextGuess());
    let next = await findNext();
    if (!next) {
      this.visited.clear();
      next = await findNext();
    }
    if (!next) return this.viewer.say("Everything has been checked. Save your corrections.");
    this.visited.add(next.name);
    await this.viewer.open(next.timeline);
    if (next.bout) return this.viewer.playBout(next.bout);
    this.viewer.choose(null);
    this.viewer.ethogram.lookAt(next.stretch);
    this.viewer.player.play(next.stretch.start, next.stretch.end);
  }

  /** Find the least sure guess of all. A timeline is loaded only when its `leastSure` shows that it may hold that one. */
  async nextGuess() {
    const { timelines, timeline: current } = this.viewer;
    const inOrder = this.panel.querySelector(".queue").value === "given";
    const first = Math.max(timelines.indexOf(current), 0);
    const time = this.viewer.player.time;
    const candidatesIn = (timeline, position) => {
      const turn = (position - first + timelines.length) % timelines.length;
      if (!timeline.guesses) return timeline.count ? [{ timeline, rank: inOrder ? turn : timeline.leastSure }] : [];
      const place = (bout) => (turn === 0 && bout.end <= time ? timelines.length : turn);
      return timeline.inState("guess").map((bout) => ({ timeline, bout, name: `${timeline.key} ${bout.id}`, rank: inOrder ? place(bout) : bout.certainty }));
    };
    for (;;) {
      const best = this.lowest(timelines.flatMap(candidatesIn));
      if (!best || best.bout) return best;
      await best.timeline.load();
    }
  }

  async nextStretch() {
    const { timelines } = this.viewer;
    await Promise.all(timelines.map((timeline) => timeline.load()));
    const inOrder = this.panel.querySelector(".queue").value === "given";
    return this.lowest(timelines.flatMap((timeline) => {
      const open = (timeline.seen ?? [timeline]).filter((stretch) => !timeline.watched.some((span) => contains(span, stretch)));
      const leastSure = (stretch) => Math.min(100, ...timeline.guesses.filter((bout) => overlap(bout, stretch)).map((bout) => bout.certainty));
      return open.map((stretch) => ({ timeline, stretch, name: `${timeline.key} ${stretch.start}`, rank: inOrder ? 0 : leastSure(stretch) }));
    }));
  }

  lowest(candidates) {
    const fresh = candidates.filter((candidate) => !this.visited.has(candidate.name));
    return fresh.reduce((best, candidate) => (candidate.rank < best.rank ? candidate : best), fresh[0]);
  }

  /** List the timelines that are about the same footage as this one. Each hit of a search is a timeline of its own. */
  peersOf(timeline) {
    return this.mode === "hits" ? this.viewer.timelines.filter(({ path, person }) => path === timeline.path && person === timeline.person) : [timeline];
  }

  /** After a verdict, first finish what belongs with it: guesses at the same time, or the rest of a suggested stretch. */
  async advance(judged) {
    const stretch = this.mode === "stretches" ? this.stretchAtHand() : null;
    for (const timeline of this.peersOf(this.viewer.timeline)) {
      await timeline.load();
      const next = timeline.inState("guess").find((bout) => overlap(bout, stretch ?? judged));
      if (!next) continue;
      await this.viewer.open(timeline);
      return this.viewer.playBout(next);
    }
    if (this.mode !== "stretches") return this.check();
    this.viewer.say("Add any bout that is missing here, and then accept the stretch (W).");
  }

  // Edits

  accept() { return this.judge("accepted"); }
  reject() { return this.judge("rejected"); }
  startHere() { return this.moveEdge("start", this.viewer.player.time); }
  endHere() { return this.moveEdge("end", this.viewer.player.time); }

  async judge(state) {
    const { chosen } = this.viewer;
    // Nothing is judged unseen: with no bout chosen, the key only brings up the first.
    if (!chosen) return this.mode === "stretches" && this.visited.size ? this.advance(this.viewer.timeline) : this.check();
    if (this.change({ state })) await this.advance(chosen);
  }

  /** Record a change to a bout, and tell whether that was done. Whatever is changed counts as accepted, unless it is rejected. */
  change(changes, bout = this.viewer.chosen) {
    if (!bout) return this.viewer.say("Choose a bout first.");
    const { id, action, start, end } = bout;
    const changed = { id, action, start, end, state: "accepted", ...changes };
    if (changed.state === "accepted" && changed.action === Review.NO_LABEL) return this.viewer.say("Give this clip a label first, or reject it.");
    this.record({ bout: changed });
    this.viewer.choose(this.viewer.timeline.bouts.find((candidate) => candidate.id === id));
    return true;
  }

  record(edit) {
    this.editLog.add({ timeline: this.viewer.timeline.key, ...edit });
    this.refresh([this.viewer.timeline]);
  }

  /** Give the chosen bout's edge a new time, within the recording and short of its other edge. */
  movedEdge(edge, time) {
    const { chosen, timeline } = this.viewer;
    const [earliest, latest] = edge === "start" ? [timeline.start, chosen.end - Review.SHORTEST] : [chosen.start + Review.SHORTEST, timeline.end];
    return { [edge]: Number(clamp(time, earliest, latest).toFixed(3)) };
  }

  moveEdge(edge, time) {
    if (edge === "end") this.awaitingEnd = null;
    this.change(this.viewer.chosen && this.movedEdge(edge, time));
  }

  /** Show the picture at an edge while it is dragged, and record it when it is let go. */
  drag(edge, time, done) {
    const { ethogram, player, chosen } = this.viewer;
    ethogram.dragged = { ...chosen, ...this.movedEdge(edge, time) };
    player.pause();
    player.seek(ethogram.dragged[edge]);
    if (!done) return;
    ethogram.dragged = null;
    this.moveEdge(edge, time);
  }

  add() {
    const { timeline, player, actions, chosen } = this.viewer;
    if (!timeline) return this.check();
    player.pause();
    const start = Number(clamp(player.time, timeline.start, timeline.end - Review.SHORTEST).toFixed(3));
    const action = chosen?.action ?? this.editLog.edits.findLast((edit) => edit.bout)?.bout.action ?? actions[0];
    const end = Math.min(start + Review.NEW_SECONDS, timeline.end);
    const bout = { id: `added ${this.editLog.stored.edits.length} ${start}`, action, start, end };
    if (!this.change({}, bout)) return;
    this.awaitingEnd = bout.id;
    this.viewer.ethogram.reveal(bout);
  }

  type() { this.labelInput.focus(); }

  relabelAsTyped() {
    const typed = this.labelInput.value.normalize().trim().replace(/\s+/g, " ");
    const forbidden = this.mode === "clips" ? /^(annotated|#.*)$/i : /^(annotated|background|#.*)$|\|/i;
    if (forbidden.test(typed)) return this.viewer.say(`"${typed}" has a meaning of its own in a manifest. Choose another name.`);
    if (typed) this.change({ action: this.viewer.actions.find((action) => action.toLowerCase() === typed.toLowerCase()) ?? typed });
    this.labelInput.value = "";
    this.labelInput.blur();
  }

  /** Note that the picture has played from one time to another. */
  notePlayed(timeline, start, end) {
    this.played.set(timeline, union([...(this.played.get(timeline) ?? []), { start, end }]));
  }

  /** Give what "accept the stretch" is about: the suggested stretch at the playhead, or else what was played around it. */
  stretchAtHand() {
    const { timeline, player: { time } } = this.viewer;
    const spans = this.mode === "stretches" ? timeline?.seen ?? [timeline] : this.played.get(timeline) ?? [];
    return spans.find((span) => span && contains(span, { start: time, end: time })) ?? null;
  }

  async acceptStretch() {
    const stretch = this.mode === "clips" ? null : this.stretchAtHand();
    if (this.mode === "stretches" && (!stretch || (!this.visited.size && !this.played.size))) return this.check();
    if (!stretch) return this.viewer.say("Play a stretch first. It can then be accepted as a whole.");
    this.viewer.player.pause();
    this.record({ watched: { start: Number(stretch.start.toFixed(3)), end: Number(stretch.end.toFixed(3)) } });
    if (this.mode === "stretches") await this.check();
  }

  async undo() {
    const edit = this.editLog.undo();
    if (!edit) return;
    const timeline = this.viewer.timelines.find((candidate) => candidate.key === edit.timeline);
    await this.viewer.open(timeline);
    this.refresh([timeline]);
    const bout = timeline.bouts.find((candidate) => candidate.id === edit.bout?.id);
    const place = bout ?? edit.bout ?? edit.watched;
    this.viewer.choose(null);
    this.viewer.player.pause();
    this.viewer.player.seek(place.start);
    this.viewer.ethogram.reveal(place);
    this.viewer.choose(bout ?? null);
  }

  async save() {
    const editedKeys = new Set(this.editLog.edits.map((edit) => edit.timeline));
    const edited = this.viewer.timelines.filter((timeline) => editedKeys.has(timeline.key));
    await Promise.all(edited.flatMap((timeline) => this.peersOf(timeline)).map((timeline) => timeline.load()));
    const untouchedIn = (timeline) => (this.mode === "clips" ? [] : this.peersOf(timeline).flatMap((peer) => peer.inState("guess")));
    const text = manifestText(edited, untouchedIn, this.mode === "clips");
    const isCut = (timeline) => untouchedIn(timeline).some((guess) => timeline.inState("accepted").some((bout) => overlap(bout, guess)));
    if (edited.some(isCut)) this.viewer.say("Some of what you accepted is not saved, because it overlaps a guess that you have not checked. Check those too (S), and save again.");
    else if (!text) this.viewer.say("There is nothing to save yet: accept or correct something first.");
    if (!text) return;
    element("a", { href: URL.createObjectURL(new Blob([text], { type: "text/csv" })), download: "corrections.csv" }).click();
    this.editLog.markSaved();
    this.refresh([]);
  }

  // What the page shows of it

  refresh(changedTimelines) {
    const { viewer, editLog } = this;
    const { edits } = editLog;
    for (const { bout } of edits) if (bout && !viewer.actions.includes(bout.action)) viewer.actions.push(bout.action);
    for (const timeline of changedTimelines) timeline.replay();
    viewer.redraw();

    const button = (action, label) => element(
      "button",
      { onclick: () => viewer.run(() => this.change({ action })) },
      swatch(viewer.colourOf(action)), element("span", {}, action), element("kbd", {}, label + 1),
    );
    this.panel.querySelector(".labels").replaceChildren(...viewer.actions.slice(0, 9).map(button));
    this.panel.querySelector("datalist").replaceChildren(...viewer.actions.map((action) => element("option", { value: action })));
    for (const progress of document.querySelectorAll(".progress")) progress.textContent = this.progress();
    const latest = new Map(edits.filter((edit) => edit.bout).map((edit) => [`${edit.timeline} ${edit.bout.id}`, edit.bout]));
    for (const { card, timeline, id } of viewer.cards) {
      const bout = latest.get(`${timeline.key} ${id}`);
      card.dataset.state = bout?.state ?? "guess";
      card.querySelector(".verdict").textContent = !bout ? "" : bout.state === "rejected" ? "Rejected" : `Accepted as ${bout.action}`;
    }
  }

  progress() {
    const { edits, saved, lasting } = this.editLog;
    if (!edits.length) return "Nothing has been checked yet.";
    const bouts = new Set(edits.filter((edit) => edit.bout).map((edit) => `${edit.timeline} ${edit.bout.id}`)).size;
    const stretches = edits.filter((edit) => edit.watched).length;
    const noun = { clips: "clip", hits: "hit" }[this.mode] ?? "bout";
    const done = [bouts && counted(bouts, noun), stretches && counted(stretches, "stretch", "stretches")].filter(Boolean).join(" and ");
    if (saved) return `${done} checked, and saved among your downloads.`;
    return `${done} checked, not saved yet.${lasting ? "" : " This browser will not keep them, so save before you close the page."}`;
  }

  /** Name on its button the stretch that would be accepted. */
  showStretchAtHand() {
    const label = this.panel.querySelector(".stretch");
    const stretch = this.stretchAtHand();
    if (label) label.textContent = stretch ? `${moment(stretch.start, 1)} to ${moment(stretch.end, 1)}` : "a stretch";
  }
}
