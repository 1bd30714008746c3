// The chosen span of the timeline. Its details stay under the lanes, where they can be copied.

const selection = { lane: null, index: 0 };
const selectedSpan = () => selection.lane?.spans[selection.index];

function detailsOf(span, lane) {
  const { name, detail, site, sign } = span.label;
  const duration = span.state !== UNTIMED && span.duration > 0 && sign + formatDuration(span.duration);
  const step = scaleOf(byId("lanes").clientWidth).perPixel;
  const when = [duration, `at ${formatMoment(span.begin, step)}`].filter(Boolean).join(" ");
  if (span.count > 1) return [`${captionOf(span, lane)}, merged`, when, `the longest was ${name}`];
  return [span.command ? `#${span.command} ${name}` : name, STATE_WORDS[span.state], when, detail, site];
}

// Without a lane, nothing is selected.
function select(lane, index = 0) {
  Object.assign(selection, { lane, index });
  const span = selectedSpan();
  const lines = span ? [...detailsOf(span, lane), `${lane.name}, ${nameOfProcess(lane.process)}`] : [];
  byId("selection").replaceChildren(...lines.filter(Boolean).map((line) => element("div", "", line)));
  repaint();
  if (!span) return;
  if (span.begin > view.begin + view.length || span.end < view.begin) view.centre(span.begin);
  const frame = byId("lanes-frame");
  frame.scrollTop = clamp(frame.scrollTop, lane.top + ROW_HEIGHT - frame.clientHeight, lane.top);
}

// The first in view of the topmost queue, if nothing is selected yet.
function selectFirst() {
  const lane = rows.find((row) => row.spans.length && row.kind !== THREAD_LANE) ?? rows.find((row) => row.spans.length);
  if (lane) select(lane, Math.min(firstEndingAfter(lane.spans, view.begin), lane.spans.length - 1));
}

function stepAlong(by) {
  if (!selection.lane) return selectFirst();
  select(selection.lane, clamp(selection.index + by, 0, selection.lane.spans.length - 1));
}

function stepAcross(by) {
  if (!selection.lane) return selectFirst();
  const filled = rows.filter((row) => row.spans.length);
  const lane = filled[clamp(filled.indexOf(selection.lane) + by, 0, filled.length - 1)];
  if (lane === selection.lane) return;
  select(lane, Math.min(firstEndingAfter(lane.spans, selectedSpan().begin), lane.spans.length - 1));
}

// Zooms about the selection, where it stands if it is in view.
function zoomKeeping(factor) {
  const span = selectedSpan();
  if (!span) return view.zoom(factor);
  const fraction = (span.begin - view.begin) / view.length;
  if (fraction >= 0 && fraction <= 0.9) return view.zoom(factor, fraction);
  view.zoom(factor);
  view.centre(span.begin);
}

// Its lane and index; null if it was merged with others.
function findCommand(process, id) {
  for (const lane of lanes) {
    if (lane.process !== process || lane.kind === THREAD_LANE) continue;
    const index = lane.spans.findIndex((span) => span.count === 1 && span.command === id);
    if (index >= 0) return { lane, index };
  }
  return null;
}

function focusOn(id) {
  byId(id).closest("section").scrollIntoView({ block: "nearest" });
  byId(id).focus({ preventScroll: true });
}

// A link that shows and selects a span.
function spanLink(text, { lane, index }) {
  const link = button(text, () => {
    const { begin, duration } = lane.spans[index];
    const length = clamp(duration * 40, 2000, view.length);
    view.show(begin - length / 2, length);
    select(lane, index);
    focusOn("lanes");
  });
  link.className = "link";
  return link;
}

// Makes each "#392" in a node lead to that command. Those of collectives count calls instead.
function linkCommands(node, process) {
  const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  for (const text of texts.filter(({ data, parentNode }) => /#\d/.test(data) && !parentNode.closest("summary, .line"))) {
    text.replaceWith(...text.data.split(/((?<!nccl\w* )#\d+)/).map((part, at) => {
      const found = at % 2 === 1 && findCommand(process, Number(part.slice(1)));
      if (!found) return part;
      return spanLink(part, found);
    }));
  }
}

function paintSelection(context, scale, scrolled) {
  const span = selectedSpan();
  if (!span || span.end < view.begin || span.begin > view.begin + view.length) return;
  const left = Math.max(scale.x(span.begin), scale.left);
  const right = Math.min(scale.x(span.end), scale.right);
  context.strokeStyle = colour("ink");
  context.lineWidth = 2;
  context.strokeRect(left - 1, selection.lane.top - scrolled + 2, Math.max(right - left, 1) + 2, ROW_HEIGHT - 3);
}
