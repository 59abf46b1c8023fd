// The user's edits, kept in the browser, and the manifest that they make.

/**
 * A list of edits, each `{timeline, bout}` or `{timeline, watched}`. `timeline` is a digest of the model's guesses, so
 * an edit never applies to another result, and it outlives a rerun that only adds recordings.
 */
class EditLog {
  constructor(storageKey, timelineKeys) {
    this.storageKey = storageKey;
    this.timelineKeys = new Set(timelineKeys);
    this.read();
  }

  get edits() { return this.stored.edits.filter((edit) => this.timelineKeys.has(edit.timeline)); }
  get saved() { return this.stored.saved; }
  of(timelineKey) { return this.stored.edits.filter((edit) => edit.timeline === timelineKey); }

  read() {
    this.stored = { edits: [], saved: false };
    this.withStorage(() => Object.assign(this.stored, JSON.parse(localStorage.getItem(this.storageKey))));
  }

  add(edit) { this.write([...this.stored.edits, edit], false); }
  markSaved() { this.write(this.stored.edits, true); }

  /** Take back the last edit, and return it. */
  undo() {
    const last = this.edits.at(-1);
    if (last) this.write(this.stored.edits.filter((edit) => edit !== last), false);
    return last;
  }

  write(edits, saved) {
    this.stored = { edits, saved };
    this.withStorage(() => localStorage.setItem(this.storageKey, JSON.stringify(this.stored)));
  }

  /** A browser's storage may be full or switched off. The edits then last until the page is closed. */
  withStorage(action) {
    try {
      action();
      this.lasting = true;
    } catch {
      this.lasting = false;
    }
  }
}

/** Quote a cell. Text that a spreadsheet would run as a formula gets an apostrophe, as in hardist's own tables. */
function csvCell(value) {
  const text = String(value ?? "");
  const guarded = /^[=+\-@]/.test(text) && !/^[+-]?\d*\.?\d+$/.test(text) ? `'${text}` : text;
  return /[",;\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

/**
 * Write the accepted bouts of loaded timelines as CSV. Unless they are clips, rows labelled `annotated` say what was reviewed.
 * A row says that no other action happens in its time, so none may reach into the guesses that `untouchedIn(timeline)` gives.
 */
function manifestText(timelines, untouchedIn, asClips) {
  const rows = timelines.flatMap((timeline) => {
    const marks = asClips ? [] : timeline.reviewed.map((span) => ({ ...span, action: "annotated" }));
    return outside([...marks, ...timeline.inState("accepted")], untouchedIn(timeline)).sort(byStart).map((bout) => {
      const isWholeFile = asClips && timeline.whole && contains(bout, timeline);
      const edgeCell = (edge) => (timeline.untimed ? [`${edge}_frame`, Math.round(bout[edge] * timeline.fps)] : [edge, bout[edge].toFixed(3)]);
      const edges = isWholeFile ? [] : ["start", "end"].map(edgeCell);
      return new Map([["path", timeline.path], ["label", bout.action], ...edges, ["person", timeline.person], ...timeline.columns]);
    });
  });
  const names = new Set(rows.flatMap((row) => [...row.keys()]));
  // A manifest gives a group to all its rows or to none.
  if (!rows.every((row) => row.get("group"))) names.delete("group");
  const columns = [...names].filter((name) => rows.some((row) => (row.get(name) ?? null) !== null));
  const lines = [columns, ...rows.map((row) => columns.map((name) => row.get(name)))];
  // The byte order mark makes Excel read it as UTF-8.
  return rows.length ? `\ufeff${lines.map((cells) => cells.map(csvCell).join(",")).join("\r\n")}\r\n` : "";
}
