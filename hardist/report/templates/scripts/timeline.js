// One timeline: its bouts as the model found them, and as they stand after the user's edits.
//
// A bout has an `id`, an `action`, a `start`, an `end`, and a `state`: "guess", "accepted", "rejected" or "labelled".

class Timeline {
  /** `entry` is from `viewer.Entry`. `editLog` is null on a page that cannot be corrected. */
  constructor(entry, actions, editLog, exclusive) {
    Object.assign(this, entry, { actions, editLog, exclusive });
    this.title = entry.person === null ? entry.name : `${entry.name} · person ${entry.person}`;
  }

  /** Fetch the bouts, the first time that they are needed. */
  load() {
    return (this.loading ??= loadData(this.data).then((content) => this.read(content)));
  }

  /** Fetch the boxes of its person, if it has any and they are still there. */
  loadBoxes() { return this.boxes && loadData(this.boxes).catch(() => null); }

  /** Take in what `viewer.timeline_data` gives. */
  read({ found, labelled, seen, unfamiliar, intervals }) {
    const spans = (pairs) => pairs && pairs.map(([start, end]) => ({ start, end }));
    this.guesses = this.unpack(found, "guess");
    this.labelled = labelled && this.unpack(labelled, "labelled");
    this.seen = spans(seen);
    this.unseen = seen ? subtract(this, this.seen) : [];
    this.unfamiliar = spans(unfamiliar) ?? [];
    this.intervals = intervals;
    this.replay();
  }

  /** Read the five numbers of each bout; see `viewer.packed_bouts`. */
  unpack(numbers, state) {
    const bouts = [];
    for (let at = 0, start = 0; at < numbers.length; at += 5) {
      const [label, gap, length, certainty, unfamiliar] = numbers.slice(at, at + 5);
      start += gap;
      bouts.push({ id: `${state} ${at / 5}`, action: this.actions[label], start: start / 1000, end: (start + length) / 1000, certainty, unfamiliar, state });
    }
    return bouts.sort(byStart);
  }

  /** Work out `bouts`, `watched` and `reviewed` from the guesses and the edits. */
  replay() {
    const edits = this.editLog?.of(this.key) ?? [];
    this.bouts = this.guesses;
    this.watched = [];
    edits.forEach((edit, position) => {
      if (edit.watched) this.acceptStretch(edit.watched);
      // Of several changes in a row to one bout only the last counts, so that its neighbours grow back.
      else if (edits[position + 1]?.bout?.id !== edit.bout.id) this.setBout(edit.bout, position);
    });
    this.reviewed = edits.length ? this.reviewedSpans() : [];
  }

  acceptStretch(span) {
    this.watched.push(span);
    this.bouts = this.bouts.map((bout) => (bout.state === "guess" && contains(span, bout) ? { ...bout, state: "accepted" } : bout));
  }

  /** Put a bout in the place of the one with its id. Where actions exclude each other, its neighbours give way. */
  setBout(changed, editNumber) {
    const before = this.bouts.find((bout) => bout.id === changed.id);
    const givesWay = (bout) => changed.state === "accepted" && bout.state !== "rejected" && (this.exclusive || bout.action === changed.action) && overlap(bout, changed);
    const remains = (bout) => outside([bout], [changed]).map((part, n) => (n ? { ...part, id: `${bout.id}/${editNumber}` } : part));
    const others = this.bouts.filter((bout) => bout !== before).flatMap((bout) => (givesWay(bout) ? remains(bout) : [bout]));
    this.bouts = [...others, { ...before, ...changed }].sort(byStart);
  }

  inState(state) { return this.bouts.filter((bout) => bout.state === state); }

  /** Give the time that the user has judged. An untouched guess is no part of it, or it would be learnt as absent. */
  reviewedSpans() {
    const accepted = this.inState("accepted");
    const judged = [...this.watched, ...this.inState("rejected"), ...accepted, ...accepted.flatMap((bout) => this.trimmedOff(bout))];
    return outside(union(judged), this.inState("guess"));
  }

  /** Give what the user cut off a guess. Where another guess adjoins, the cut part may be that action, so it is left open. */
  trimmedOff(bout) {
    const guess = this.guesses.find((candidate) => candidate.id === bout.id);
    if (!guess) return [];
    const adjoins = (part) => this.guesses.some((other) => other.end === part.start || other.start === part.end);
    return subtract(guess, [bout]).filter((part) => !adjoins(part));
  }
}
