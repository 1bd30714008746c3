// Levels over the whole run. A point is its time, its highest and its last value, and for a rate
// how long it lasts; a level lasts until the next point.

const PLOT_LEFT = 64;
const PLOT_TOP = 12;
const PLOT_BOTTOM = 24;

const seriesColour = (index) => `kernel-${index % 6}`;
const peakOf = (series) => series.points.reduce((peak, point) => Math.max(peak, point[1]), 0);

// The highest value in each column of pixels; undefined where there is none.
function columnsOf({ points }, x) {
  const columns = [];
  const raise = (column, value) => (columns[column] = Math.max(columns[column] ?? 0, value));
  points.forEach(([time, highest, last, lasts], index) => {
    const until = lasts === undefined ? points[index + 1]?.[0] ?? view.total : time + lasts;
    raise(Math.floor(x(time)), highest);
    for (let column = Math.floor(x(time)); column < x(until); ++column) raise(column, last);
  });
  return columns;
}

function outlineOf(series, x, y) {
  const columns = columnsOf(series, x);
  const path = new Path2D();
  columns.forEach((value, column) => {
    if (columns[column - 1] === undefined) path.moveTo(column, y(0));
    path.lineTo(column, y(value));
    path.lineTo(column + 1, y(value));
  });
  const area = new Path2D();
  columns.forEach((value, column) => area.rect(column, y(value), 1, y(0) - y(value)));
  return [path, area];
}

function paintPlot(canvas, plot) {
  const [context, width, height] = blank(canvas);
  const span = width - PLOT_LEFT - RIGHT_MARGIN;
  const floor = height - PLOT_BOTTOM;
  const x = (time) => PLOT_LEFT + (Math.min(time, view.total) / view.total) * span;
  const y = (value) => floor - (value / plot.top) * (floor - PLOT_TOP);

  context.textAlign = "right";
  for (const value of [0, plot.top]) {
    fill(context, "line", PLOT_LEFT, Math.round(y(value)), span, 1);
    write(context, "muted", value ? plot.format(value) : "0", PLOT_LEFT - 8, y(value));
  }
  context.textAlign = "center";
  const step = niceAbove((view.total / span) * 70);
  for (let time = 0; time <= view.total; time += step) {
    fill(context, "line", Math.round(x(time)), floor, 1, 5);
    write(context, "muted", formatMoment(time, step), Math.min(x(time), width - 22), floor + 14);
  }
  context.textAlign = "left";

  plot.series.forEach((series, index) => {
    const [line, area] = outlineOf(series, x, y);
    context.strokeStyle = context.fillStyle = colour(seriesColour(index));
    context.lineJoin = "round";
    context.stroke(line);
    context.globalAlpha = 0.14 / plot.series.length;
    context.fill(area);
    context.globalAlpha = 1;
    if (!series.limit || series.limit > plot.top) return;
    fill(context, "stuck", PLOT_LEFT, Math.round(y(series.limit)), span, 1);
    write(context, "stuck", `limit ${plot.format(series.limit)}`, PLOT_LEFT + 4, y(series.limit) - 6);
  });
  if (view.length < view.total) {
    const shown = Math.max((view.length / view.total) * span, 1.5);
    fill(context, "ink", x(view.begin), PLOT_TOP, shown, floor - PLOT_TOP, shown > 4 ? 0.08 : 0.4);
  }
}

function describeLevels(plot, time) {
  const lines = plot.series.map(({ name, points }) => {
    const point = points.findLast(([begin]) => begin <= time);
    const applies = point && (point[3] === undefined || time <= point[0] + point[3]);
    return applies && `${plot.format(point[2])} · ${name}`;
  });
  return [`at ${formatMoment(time, view.total / 500)}`, ...lines.slice(0, 12)];
}

function showPlot(name, format, unit, whenEmpty) {
  const { series, left_out: leftOut } = data.plots[name];
  const figure = byId(name);
  if (!series.length && !whenEmpty) {
    figure.remove();
    return;
  }
  if (!series.length) {
    figure.append(element("p", "muted note", whenEmpty));
    return;
  }
  // The series that comes nearest its limit, or else the highest, speaks for all.
  const load = (one) => peakOf(one) / (one.limit || 1);
  const worst = series.reduce((a, b) => (load(b) > load(a) ? b : a));
  const peak = Math.max(...series.map(peakOf), 1);
  let caption = `peak ${format(peakOf(worst))}${unit}`;
  if (worst.limit) caption += ` of ${format(worst.limit)}`;
  if (leftOut) caption += `; ${formatCount(leftOut)} series left out`;
  figure.firstChild.append(element("span", "muted", caption));

  // A limit that is far away would flatten the curve, and is left to the caption.
  const highest = worst.limit < 20 * peak ? Math.max(peak, worst.limit) : peak;
  const [size] = format === formatSize ? unitFor(highest, SIZE_UNITS) : [1];
  const step = niceAbove(Math.max(highest / size / 8, name === "depth" ? 1 : 0));
  const plot = { series, format, top: Math.ceil((highest * 1.1) / size / step) * step * size };
  const canvas = figure.appendChild(element("canvas"));
  const keys = series.slice(0, 6).map((one, index) => {
    const key = element("span", "key", one.name);
    key.style.setProperty("--tone", `var(--${seriesColour(index)})`);
    return key;
  });
  figure.append(element("div", "bar legend", ...keys, series.length > 6 && `and ${series.length - 6} more`));
  const timeAt = (event) =>
    clamp((event.offsetX - PLOT_LEFT) / (canvas.clientWidth - PLOT_LEFT - RIGHT_MARGIN), 0, 1) * view.total;
  addTip(canvas, (event) => describeLevels(plot, timeAt(event)));
  onDrag(canvas, (event) => view.centre(timeAt(event)));
  painters.push(() => paintPlot(canvas, plot));
}

function showPlots() {
  showPlot("memory", formatSize, "", "No device memory was allocated.");
  showPlot("tensors", formatSize, "", "");
  showPlot("depth", formatCount, " unfinished", "No command was enqueued.");
  showPlot("rate", rounded, " steps/s", "No step repeated often enough to be timed.");
  showPlot("pace", rounded, " commands/s", "");
}
