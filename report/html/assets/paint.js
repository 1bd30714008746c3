// Draws the timeline. The work of a frame is bounded by its pixels, not by the number of spans.

const gutterOf = (width) => (width < 640 ? 110 : 170);
const RIGHT_MARGIN = 18;
const OVERVIEW_HEIGHT = 22;
const TONES = { error: "stuck", warning: "blocked", note: "accent" };

// Between times and positions on a canvas `width` wide.
function scaleOf(width, begin = view.begin, length = view.length) {
  const left = gutterOf(width);
  const right = width - RIGHT_MARGIN;
  const perPixel = length / (right - left);
  return {
    left,
    right,
    perPixel,
    x: (time) => left + (time - begin) / perPixel,
    time: (x) => begin + (x - left) * perPixel,
  };
}

function ticksOf(scale) {
  const step = niceAbove(Math.max(scale.perPixel * 110, 1));
  const first = Math.ceil(view.begin / step);
  const count = Math.floor((view.begin + view.length) / step) - first + 1;
  return { step, times: Array.from({ length: count }, (_, i) => (first + i) * step) };
}

function toneOf(span) {
  if (span.state === STUCK || span.state === FAILED) return "stuck";
  if (span.state === CHAINED) return "blocked";
  return span.state >= UNFINISHED ? "open" : span.label.colour;
}

function captionOf(span, lane) {
  if (span.count > 1) return counted(span.count, lane.kind === THREAD_LANE ? "call" : "command");
  if (span.state < UNFINISHED) return span.label.name;
  const id = lane.kind === THREAD_LANE ? "" : `#${span.command} `;
  return `${id}${span.label.name} · ${STATE_WORDS[span.state]} for ${formatDuration(span.duration)}`;
}

function hatch(context, tone, x, y, width, height) {
  context.save();
  context.beginPath();
  context.rect(x, y, width, height);
  context.clip();
  context.beginPath();
  for (let at = x - height; at < x + width; at += 7) {
    context.moveTo(at, y + height);
    context.lineTo(at + height, y);
  }
  context.strokeStyle = colour(tone);
  context.globalAlpha = 0.22;
  context.stroke();
  context.restore();
}

function paintSpan(context, span, lane, x, y, width, height) {
  const tone = toneOf(span);
  const hollow = span.state >= UNFINISHED && span.state !== STUCK;
  const merged = span.count > 1;
  if (hollow) {
    fill(context, tone, x, y, width, height, 0.16);
    if (width > 4) hatch(context, tone, x, y, width, height);
    fill(context, tone, x, y, Math.min(width, 2), height);
  } else {
    fill(context, tone, x, y, width > 4 ? width - 0.5 : width, height, merged ? 0.45 : 1);
  }
  if (width < 30) return;
  const ink = hollow || merged || tone === "wait" ? "ink" : "on-span";
  const indent = span.state >= CHAINED ? 18 : 5;
  write(context, ink, captionOf(span, lane), x + indent, y + height / 2 + 0.5, width - indent - 3);
}

// Visits the visible spans with their left edge and width, but only one in each pixel.
function forEachVisible(spans, scale, visit) {
  const end = scale.time(scale.right);
  let index = firstEndingAfter(spans, scale.time(scale.left));
  while (index < spans.length && spans[index].begin <= end) {
    const span = spans[index];
    const x = Math.max(scale.x(span.begin), scale.left);
    const width = Math.max(Math.min(scale.x(span.end), scale.right) - x, span.state === STUCK ? 3 : 1);
    visit(span, x, width);
    const next = Math.max(index + 1, firstEndingAfter(spans, scale.time(x + width)));
    // A stuck span is the last of its lane, and is never skipped.
    index = index < spans.length - 1 ? Math.min(next, spans.length - 1) : next;
  }
}

function paintRow(context, row, y, scale, width) {
  if (row.heading) {
    fill(context, "inset", 0, y, width, ROW_HEIGHT);
    write(context, row.blamed ? "stuck" : "ink", row.heading, 18, y + ROW_HEIGHT / 2, width - 36);
    return;
  }
  if (row.row === 0) {
    fill(context, "line", 0, y, width, y > 0 ? 1 : 0, 0.6);
    write(context, "muted", row.title, 18, y + ROW_HEIGHT / 2 + 0.5, scale.left - 22);
  } else if (row.spans.length > 1 && row.spans[0].state === WAITING) {
    const count = row.spans.reduce((sum, span) => sum + span.count, 0);
    write(context, "muted", `and ${formatCount(count)} more`, 18, y + ROW_HEIGHT / 2 + 0.5, scale.left - 22);
  }
  forEachVisible(row.spans, scale, (span, x, spanWidth) => {
    paintSpan(context, span, row, x, y + 3, spanWidth, ROW_HEIGHT - 5);
  });
}

// An arrow from each waiter to what it waits for.
function paintWaits(context, scale, scrolled) {
  const links = data.timeline.waits.map((pair) => pair.map((index) => lanes[index]));
  context.strokeStyle = context.fillStyle = colour("ink");
  context.lineWidth = 1.25;
  const drawn = new Map();
  for (const [from, to] of links) {
    const begin = Math.max(from.spans.at(-1).begin, to.spans.at(-1).begin);
    const right = Math.min(scale.right, scale.x(from.spans.at(-1).end));
    const earlier = drawn.get(from.process) ?? 0;
    drawn.set(from.process, earlier + 1);
    const x = Math.round(right - 22 - 14 * earlier) + 0.5;
    if (x < Math.max(scale.x(begin), scale.left)) continue;
    const [start, end] = [from, to].map((lane) => lane.top - scrolled + ROW_HEIGHT / 2);
    const back = end > start ? -7 : 7;
    context.stroke(new Path2D(`M${x} ${start}V${end + back}`));
    context.fill(new Path2D(`M${x} ${end}l-4 ${back}h8z`));
    context.fillRect(x - 2.5, start - 2.5, 5, 5);
  }
}

function paintLanes() {
  const [context, width, height] = blank(byId("lanes"));
  const scale = scaleOf(width);
  const scrolled = byId("lanes-frame").scrollTop;
  for (const time of ticksOf(scale).times) fill(context, "line", Math.round(scale.x(time)), 0, 1, height, 0.6);
  const first = Math.floor(scrolled / ROW_HEIGHT);
  rows.slice(first, first + height / ROW_HEIGHT + 2).forEach((row, index) => {
    paintRow(context, row, (first + index) * ROW_HEIGHT - scrolled, scale, width);
  });
  paintWaits(context, scale, scrolled);
  paintSelection(context, scale, scrolled);
}

// The whole run in small, with the part in view marked, and under it the times of that part.
function paintRuler() {
  const [context, width, height] = blank(byId("ruler"));
  const whole = scaleOf(width, 0, view.total);
  write(context, "muted", `all ${formatDuration(view.total)}`, 18, OVERVIEW_HEIGHT / 2);
  fill(context, "inset", whole.left, 0, whole.right - whole.left, OVERVIEW_HEIGHT);
  for (const lane of lanes.filter(({ row }) => row === 0).slice(0, 16)) {
    const y = lane.kind === THREAD_LANE ? 4 : 12;
    forEachVisible(lane.spans, whole, (span, x, spanWidth) => {
      if (lane.kind === THREAD_LANE || span.state < WAITING || span.state === STUCK) {
        fill(context, toneOf(span), x, y, spanWidth, 6, 0.75);
      }
    });
  }
  const shown = Math.max(view.length / whole.perPixel, 3);
  context.strokeStyle = colour("ink");
  context.strokeRect(whole.x(view.begin), 0.5, shown, OVERVIEW_HEIGHT - 1);

  const scale = scaleOf(width);
  const { step, times } = ticksOf(scale);
  for (const time of times) {
    const x = Math.round(scale.x(time));
    fill(context, "line", x, height - 18, 1, 18);
    if (x < width - 70) write(context, "muted", formatMoment(time, step), x + 5, height - 11);
  }
  for (const finding of data.findings) {
    const x = scale.x(finding.onset);
    context.fillStyle = colour(TONES[finding.severity]);
    if (x >= scale.left && x <= scale.right) context.fill(new Path2D(`M${x} ${height}l-5 -6h10z`));
  }
  byId("range").textContent = `${formatDuration(view.length)} from ${formatMoment(view.begin, step / 10)}`;
}
