// The cards: a few seconds that play again and again while they are in view.

class Loop {
  static STILL = matchMedia("(prefers-reduced-motion: reduce)").matches;
  static ALL = new Map();
  static OBSERVER = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) Loop.ALL.get(target).setVisible(isIntersecting);
  });

  /** `span` is the part of the first working source that is played. */
  constructor(card, timeline, sources, span) {
    Object.assign(this, { timeline, sources, span, screen: card.querySelector(".loop"), button: card.querySelector(".pause") });
    this.overlay = element("canvas", { className: "overlay" });
    for (const control of [this.screen, this.button]) control.addEventListener("click", () => this.setPaused(!this.paused));
    this.setPaused(Loop.STILL);
    Loop.ALL.set(card, this);
    Loop.OBSERVER.observe(card);
  }

  /** Browsers allow few videos at once, so a loop holds one only while it is in view. */
  async setVisible(visible) {
    this.medium?.close();
    this.medium = null;
    const request = (this.request = Symbol());
    if (!visible) return;
    const [medium, boxes] = await Promise.all([openMedium(this.sources), this.timeline.loadBoxes()]);
    if (request !== this.request) return medium?.close();
    if (!medium) return this.screen.replaceChildren("Nothing to play");
    this.medium = medium;
    this.boxes = medium.source.drawn ? null : boxes;
    medium.element.muted = true;
    this.screen.replaceChildren(medium.element, this.boxes ? this.overlay : "");
    medium.seek(this.span.start);
    this.draw();
    this.setPaused(this.paused);
  }

  setPaused(paused) {
    this.paused = paused;
    this.button.textContent = paused ? "Play" : "Pause";
    cancelAnimationFrame(this.frame);
    if (paused) this.medium?.pause();
    else this.tick();
  }

  tick() {
    const { medium, span } = this;
    if (!medium) return;
    if (medium.time >= Math.min(span.end, medium.end - ROUNDING)) medium.seek(span.start);
    if (medium.paused) medium.play(1);
    this.draw();
    this.frame = requestAnimationFrame(() => this.tick());
  }

  draw() {
    const { medium, boxes } = this;
    medium.draw();
    if (boxes) drawBox(this.overlay, medium.element, boxes, medium.time, this.timeline.person);
  }
}
