// The list of timelines, and the totals of the chosen one.

class TimelineList {
  constructor(root, viewer) {
    const { timelines } = viewer;
    const list = root.querySelector(".list");
    this.viewer = viewer;
    this.rows = new Map(timelines.map((timeline) => [timeline, this.makeRow(timeline)]));
    list.append(...this.rows.values());

    // A row's bouts are fetched, and its band drawn, only when it comes into view.
    const byRow = new Map([...this.rows].map(([timeline, row]) => [row, timeline]));
    const observer = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) if (isIntersecting) this.drawRow(byRow.get(target));
    }, { root: list, rootMargin: "100px" });
    for (const row of this.rows.values()) observer.observe(row);

    root.querySelector("[type=search]").addEventListener("input", ({ target }) => {
      const wanted = target.value.toLowerCase();
      for (const [timeline, row] of this.rows) row.hidden = !timeline.title.toLowerCase().includes(wanted);
    });
    root.querySelector(".order").addEventListener("change", ({ target }) => {
      const rank = (timeline) => ({ given: 0, agreement: timeline.agreement, count: -timeline.count })[target.value];
      list.append(...timelines.toSorted((first, second) => rank(first) - rank(second)).map((timeline) => this.rows.get(timeline)));
    });
  }

  makeRow(timeline) {
    const figure = timeline.agreement === null ? counted(timeline.count, "bout") : `${Math.round(100 * timeline.agreement)}% agrees`;
    const onclick = () => this.viewer.run(async () => {
      await this.viewer.open(timeline);
      this.viewer.root.scrollIntoView({ block: "start" });
    });
    return element(
      "button",
      { onclick },
      element("span", { className: "path" }, timeline.title),
      element("canvas"),
      element("span", { className: "soft" }, `${figure} · ${duration(timeline.secondsSeen)}`),
    );
  }

  async drawRow(timeline) {
    const canvas = this.rows.get(timeline).querySelector("canvas");
    // The viewer says what is missing if this timeline is chosen.
    await timeline.load().catch(() => {});
    if (timeline.bouts) drawBand(freshContext(canvas), timeline, [0, canvas.clientWidth], 0, canvas.clientHeight, this.viewer.colourOf);
  }

  mark(timeline) {
    this.current?.removeAttribute("aria-current");
    this.current = this.rows.get(timeline);
    this.current.setAttribute("aria-current", "true");
    this.drawRow(timeline);
  }
}

/** Fill in the table of one timeline's totals. Its intervals are the model's, so they go once it is corrected. */
function showTotals(root, timeline, { actions, colourOf }) {
  const corrected = timeline.reviewed.length > 0;
  const intervals = corrected ? null : timeline.intervals;
  const cell = (text, small) => element("td", { className: "n" }, text, small ? element("small", {}, small) : "");
  const rows = actions.flatMap((action, label) => {
    const ofAction = (bouts) => bouts.filter((bout) => bout.action === action && bout.state !== "rejected");
    const found = ofAction(timeline.bouts);
    const labelled = timeline.labelled && ofAction(timeline.labelled);
    if (actions.length > 12 && !found.length && !labelled?.length) return [];
    const beside = (measure, format, truth) => (labelled ? `labelled ${format(truth)}` : intervals?.[measure][label]?.map(format).join(" to "));
    const seconds = totalSeconds(found);
    return element(
      "tr",
      {},
      element("td", {}, swatch(colourOf(action)), action),
      cell(String(found.length), beside("bouts", Math.round, labelled?.length)),
      cell(duration(seconds), beside("seconds", duration, totalSeconds(labelled ?? []))),
      cell(`${((100 * seconds) / (timeline.secondsSeen || 1)).toFixed(1)}%`),
    );
  });
  root.querySelector("h3").textContent = `Totals of ${timeline.title}${corrected ? ", with your corrections" : ""}`;
  root.querySelector("tbody").replaceChildren(...rows);
  root.querySelector(".seen").textContent = duration(timeline.secondsSeen);
  root.querySelector(".ranges").hidden = !intervals;
}
