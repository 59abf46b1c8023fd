"use strict";
// Small helpers for numbers, spans of time, elements and data.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (count, noun, plural = `${noun}s`) => `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

/** Format seconds as a player does: 1:02:03, or 2:03.4 with one decimal. */
function moment(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const minutes = Math.floor(rounded / 60);
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return minutes < 60 ? `${minutes}:${rest}` : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

/** Format a length of time as the rest of the page does. */
function duration(seconds) {
  if (seconds < 100) return `${seconds.toFixed(1)} s`;
  return seconds < 6000 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

// A span is anything with a `start` and an `end` in seconds.

const ROUNDING = 0.002;
const byStart = (first, second) => first.start - second.start;
const overlap = (first, second) => Math.min(first.end, second.end) - Math.max(first.start, second.start) > ROUNDING;
const contains = (outer, inner) => outer.start <= inner.start + ROUNDING && inner.end <= outer.end + ROUNDING;
const totalSeconds = (spans) => spans.reduce((sum, span) => sum + span.end - span.start, 0);

/** Join the spans that overlap or touch. */
function union(spans) {
  const joined = [];
  for (const { start, end } of spans.toSorted(byStart)) {
    const last = joined.at(-1);
    if (last && start <= last.end + ROUNDING) last.end = Math.max(last.end, end);
    else joined.push({ start, end });
  }
  return joined;
}

/** Give the parts of a span that lie outside all the holes. */
function subtract(span, holes) {
  const parts = [];
  let start = span.start;
  for (const hole of union(holes.filter((candidate) => overlap(span, candidate)))) {
    parts.push({ start, end: hole.start });
    start = hole.end;
  }
  parts.push({ start, end: span.end });
  return parts.filter((part) => part.end - part.start > ROUNDING);
}

/** Cut the holes out of some spans. The parts keep their other properties. */
const outside = (spans, holes) => spans.flatMap((span) => subtract(span, holes).map((part) => ({ ...span, ...part })));

/** Make an element. Strings among the children stay text. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(colour) {
  return element("span", { className: "swatch", style: `background:${colour}` });
}

/** Clear a canvas, and give a context that draws in CSS pixels and is sharp on any screen. */
function freshContext(canvas) {
  const ratio = window.devicePixelRatio;
  canvas.width = Math.round(canvas.clientWidth * ratio);
  canvas.height = Math.round(canvas.clientHeight * ratio);
  const context = canvas.getContext("2d");
  context.scale(ratio, ratio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** Give data that is either in the page, as `{content}`, or beside it, as `{script}`. */
function loadData({ content, script }) {
  if (!script) return Promise.resolve(content);
  // A page on a disk may load scripts but no data files, so the script hands its data to `hardistData`.
  return new Promise((resolve, reject) => {
    const tag = element("script", { src: script, deliver: resolve });
    tag.onload = tag.onerror = () => {
      tag.remove();
      reject(new Error("Some data is missing. Keep the folder previews beside this page."));
    };
    document.head.append(tag);
  });
}
window.hardistData = (content) => document.currentScript.deliver(content);
