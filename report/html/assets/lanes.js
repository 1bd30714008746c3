// The timeline's data: rows of spans. The numbers follow Span::State, History::Label::Kind and
// Lane::Kind.

const [DONE, UNTIMED, FAILED, UNFINISHED, WAITING, CHAINED, STUCK] = [0, 1, 2, 3, 4, 5, 6];
const STATE_WORDS = ["", "not timed; drawn at its earliest start", "failed", "unfinished", "waiting", "blocked", "stuck"];
const [CALL, WAIT, KERNEL, TRANSFER] = [0, 1, 2, 3];
const THREAD_LANE = 0;
const ROW_HEIGHT = 24;

function colourOfLabel(kind, name, kernelNames) {
  if (kind !== KERNEL) return { [CALL]: "call", [WAIT]: "wait", [TRANSFER]: "transfer" }[kind];
  if (!kernelNames.has(name)) kernelNames.set(name, kernelNames.size);
  return `kernel-${kernelNames.get(name) % 6}`;
}

function readLabels() {
  const kernelNames = new Map();
  return data.timeline.labels.map(([kind, name, detail, site, sign, kernel]) => (
    { name, detail, site, sign, kernel: data.kernels[kernel], colour: colourOfLabel(kind, name, kernelNames) }
  ));
}

function readLane(lane) {
  const spans = [];
  let begin = 0;
  for (let at = 0; at < lane.spans.length; at += 6) {
    const [step, duration, label, state, count, command] = lane.spans.slice(at, at + 6);
    begin += step;
    spans.push({ begin, duration, end: begin + duration, label: labels[label], state, count, command });
  }
  const rank = data.processes.find(({ index }) => index === lane.process)?.rank;
  return { ...lane, spans, title: Number.isInteger(rank) ? `rank ${rank} · ${lane.name}` : lane.name };
}

// Lanes under a heading for each process, if there are several. Those at fault come first.
function arrangeRows() {
  const place = (lane) => {
    const rank = data.processes.findIndex((process) => process.index === lane.process);
    const blamed = culprits.includes(lane.process);
    return [blamed ? 0 : 1, rank, lane.process, lane.kind === THREAD_LANE ? 0 : 1, lane.id, lane.kind, lane.row];
  };
  const places = new Map(lanes.map((lane) => [lane, place(lane)]));
  const compare = (a, b) => places.get(a).map((key, i) => key - places.get(b)[i]).find(Boolean) ?? 0;
  const arranged = [];
  for (const lane of [...lanes].sort(compare)) {
    if (data.processes.length > 1 && arranged.at(-1)?.process !== lane.process) {
      const blamed = culprits.includes(lane.process);
      arranged.push({ heading: `${nameOfProcess(lane.process)}${blamed ? " · at fault" : ""}`, blamed, spans: [] });
    }
    lane.top = arranged.length * ROW_HEIGHT;
    arranged.push(lane);
  }
  return arranged;
}

// The index of the first span that ends at `time` or later.
function firstEndingAfter(spans, time) {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (spans[middle].end < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

const culprits = data.all_clear ? [] : data.findings[0]?.culprits ?? [];
const labels = readLabels();
const lanes = data.timeline.lanes.map(readLane);
const rows = arrangeRows();
