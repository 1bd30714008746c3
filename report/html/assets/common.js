// What the parts of the page share. Text from the trace enters the page as text nodes or on a
// canvas, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const nameOfProcess = (index) => data.processes.find((process) => process.index === index)?.name ?? "another process";

// An element whose children are nodes or text; empty ones are left out.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function button(text, action) {
  const node = element("button", "", text);
  node.addEventListener("click", action);
  return node;
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const formatCount = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const rounded = (value) => String(Number(value.toPrecision(value < 1000 ? 3 : 4)));

const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
const SIZE_UNITS = [[2 ** 40, "TiB"], [2 ** 30, "GiB"], [2 ** 20, "MiB"], [1024, "KiB"], [1, "B"]];
const unitFor = (value, units) => units.find(([size]) => value >= size) ?? units.at(-1);

function formatIn(value, units) {
  const [size, name] = unitFor(value, units);
  return `${rounded(value / size)} ${name}`;
}
const formatDuration = (nanos) => formatIn(nanos, TIME_UNITS);
const formatSize = (bytes) => formatIn(bytes, SIZE_UNITS);

// A time since the run began, with enough digits to tell it from one `step` away.
function formatMoment(nanos, step) {
  if (nanos === 0) return "0";
  const [size, name] = unitFor(Math.max(nanos, step), TIME_UNITS);
  const digits = clamp(Math.ceil(Math.log10(size / step) - 1e-9), 0, 9);
  return `${(nanos / size).toFixed(digits)} ${name}`;
}

// The smallest 1, 2 or 5 times a power of ten that is at least `value`.
function niceAbove(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 5, 10].find((factor) => factor * power >= value) * power;
}

// The stretch of the run that the timeline shows.
const view = {
  total: Math.max(data.timeline.duration, 1000),
  begin: 0,
  length: 1,
  show(begin, length) {
    this.length = clamp(length, 200, this.total);
    this.begin = clamp(begin, 0, this.total - this.length);
    byId("tip").hidden = true;
    repaint();
  },
  // The time at `fraction` of the width stays where it is.
  zoom(factor, fraction = 0.5) {
    const length = clamp(this.length * factor, 200, this.total);
    this.show(this.begin + (this.length - length) * fraction, length);
  },
  centre(time) {
    this.show(time - this.length / 2, this.length);
  },
};

const painters = [];
let paintPending = false;
let colours = new Map();

function repaint() {
  if (paintPending) return;
  paintPending = true;
  requestAnimationFrame(paintNow);
}

function paintNow() {
  paintPending = false;
  colours = new Map();
  for (const paint of painters) paint();
}

// A variable of the style sheet, in the present theme.
function colour(name) {
  if (!colours.has(name)) {
    colours.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`));
  }
  return colours.get(name);
}

// A blank context that counts in CSS pixels, and its width and height.
function blank(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${colour("sans")}`;
  context.textBaseline = "middle";
  return [context, width, height];
}

function fill(context, name, x, y, width, height, alpha = 1) {
  context.globalAlpha = alpha;
  context.fillStyle = colour(name);
  context.fillRect(x, y, width, height);
  context.globalAlpha = 1;
}

// Shortened to `room` pixels.
function write(context, name, text, x, y, room = Infinity) {
  const width = context.measureText(text).width;
  const fitting = Math.floor((text.length * room) / width) - 2;
  if (width > room && fitting < 2) return;
  context.fillStyle = colour(name);
  context.fillText(width > room ? `${text.slice(0, fitting)}…` : text, x, y);
}

// `describe` gives the lines to show for a pointer event, or nothing.
function addTip(canvas, describe) {
  const tip = byId("tip");
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));
  canvas.addEventListener("pointermove", (event) => {
    const lines = event.buttons ? null : describe(event);
    tip.hidden = !lines;
    if (!lines) return;
    tip.replaceChildren(...lines.filter(Boolean).map((line) => element("div", "", line)));
    tip.style.left = "0";
    const below = event.clientY + 16 + tip.offsetHeight < innerHeight;
    tip.style.top = `${below ? event.clientY + 16 : event.clientY - 8 - tip.offsetHeight}px`;
    tip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tip.offsetWidth - 24)}px`;
  });
}
