// Zooming, panning and pointing in the timeline.

const COMMANDS_BEFORE_ONSET = 24;

// Shows where a finding's trouble began, with the commands that led up to it and its wait chain.
function showOnset(finding) {
  const own = lanes.filter((lane) => lane.process === finding.process);
  const blamed = (span) => span.count === 1 && span.command === finding.command?.id;
  const lane =
    own.find(({ kind, spans }) => kind !== THREAD_LANE && spans.some(blamed)) ??
    own.find(({ spans }) => spans.at(-1).state >= CHAINED);
  if (!lane) {
    view.show(finding.began - view.total / 20, view.total);
    return;
  }
  const found = lane.spans.findIndex(blamed);
  const index = found < 0 ? lane.spans.length - 1 : found;
  const onset = lane.spans[index].begin;
  const lead = onset - lane.spans[Math.max(index - COMMANDS_BEFORE_ONSET, 0)].begin || view.total / 20;
  const chain = own.map(({ spans }) => spans.at(-1)).filter(({ state }) => state >= CHAINED);
  const joined = Math.max(onset, ...chain.map(({ begin }) => begin));
  view.show(onset - lead, (lead + joined - onset) * 1.6);
  byId("lanes-frame").scrollTop = lane.top - 8 * ROW_HEIGHT;
}

function describeSpan(event) {
  const lane = rows[Math.floor((event.offsetY + byId("lanes-frame").scrollTop) / ROW_HEIGHT)];
  if (!lane || lane.heading) return null;
  const scale = scaleOf(byId("lanes").clientWidth);
  if (event.offsetX < scale.left) return [lane.name, lane.device];
  const time = scale.time(event.offsetX);
  const index = firstEndingAfter(lane.spans, time);
  const near = (span) => span && Math.max(span.begin - time, time - span.end) <= 3 * scale.perPixel;
  const span = [lane.spans[index], lane.spans[index - 1]].find(near);
  if (!span) return null;
  const { name, detail, site } = span.label;
  const duration = span.state !== UNTIMED && span.duration > 0 && formatDuration(span.duration);
  const when = [duration, `at ${formatMoment(span.begin, scale.perPixel)}`].filter(Boolean).join(" ");
  if (span.count > 1) return [`${captionOf(span, lane)}, merged`, when, `the longest was ${name}`];
  return [span.command ? `#${span.command} ${name}` : name, STATE_WORDS[span.state], when, detail, site];
}

// Calls `move` for a press and for each move until its release.
function onDrag(canvas, move) {
  let last = null;
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    last = event.clientX;
    move(event, 0);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    move(event, event.clientX - last);
    last = event.clientX;
  });
}

function listenToTimeline() {
  const canvas = byId("lanes");
  const scale = () => scaleOf(canvas.clientWidth);
  const fractionAt = (event) => clamp((scale().time(event.offsetX) - view.begin) / view.length, 0, 1);
  const pan = (pixels) => view.show(view.begin + pixels * scale().perPixel, view.length);

  onDrag(canvas, (event, moved) => pan(-moved));
  onDrag(byId("ruler"), (event) => view.centre(scaleOf(canvas.clientWidth, 0, view.total).time(event.offsetX)));
  canvas.addEventListener("dblclick", (event) => view.zoom(event.shiftKey ? 4 : 1 / 4, fractionAt(event)));
  // A plain wheel goes on scrolling the page. A pinch comes as a wheel with Ctrl.
  const onWheel = (event) => {
    if (event.ctrlKey || event.metaKey) {
      view.zoom(Math.exp(clamp(event.deltaY, -50, 50) / 100), fractionAt(event));
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      pan(event.deltaX);
    } else {
      return;
    }
    event.preventDefault();
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });

  const zoomIn = () => view.zoom(1 / 2);
  const zoomOut = () => view.zoom(2);
  const showAll = () => view.show(0, view.total);
  const keys = {
    "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: showAll,
    ArrowLeft: () => pan(-120), ArrowRight: () => pan(120),
  };
  canvas.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    keys[event.key]();
    event.preventDefault();
  });
  byId("zoom-in").addEventListener("click", zoomIn);
  byId("zoom-out").addEventListener("click", zoomOut);
  byId("zoom-all").addEventListener("click", showAll);
  byId("zoom-fault").addEventListener("click", () => showOnset(data.findings[0]));
  byId("lanes-frame").addEventListener("scroll", repaint);
  addTip(canvas, describeSpan);
}

function timelineNote() {
  const { calls, commands, grain, left_out: leftOut } = data.timeline;
  const spans = lanes.flatMap((lane) => lane.spans);
  const merged = spans.reduce((sum, span) => sum + (span.count > 1 ? span.count : 0), 0);
  const notes = [];
  if (merged) {
    notes.push(
      `Of ${counted(commands, "command")} and ${counted(calls, "call")}, ${formatCount(merged)} older ones ` +
        `are merged into pale blocks of up to ${formatDuration(grain)}. The end of each row and ` +
        "whatever is stuck are exact; clinspect export --perfetto has them all.",
    );
  }
  if (spans.some((span) => span.state === UNTIMED)) {
    notes.push("A command without a measured time is a thin mark at its earliest possible start.");
  }
  if (leftOut) notes.push(`${formatCount(leftOut)} calls and commands of further threads and queues are left out.`);
  return notes.join(" ");
}

function showTimeline() {
  // The canvas is only as high as its frame, and a spacer stands for the other rows.
  const height = Math.max(rows.length, 1) * ROW_HEIGHT;
  const shown = Math.min(height, 21 * ROW_HEIGHT);
  byId("lanes").style.height = `${shown}px`;
  byId("lanes-height").style.height = `${height - shown}px`;
  byId("timeline-note").textContent = timelineNote();
  byId("zoom-fault").hidden = Boolean(data.all_clear) || !data.findings.length;
  listenToTimeline();
  painters.push(paintRuler, paintLanes);
  view.show(0, view.total);
  if (data.findings[0]?.tag === "HANG") showOnset(data.findings[0]);
}
