// The table of kernels, and the name, call sites, launches and source of the chosen one.

const MAX_KERNEL_ROWS = 300;
const LISTED_LAUNCHES = 8;
const allKernelTime = data.kernels.reduce((sum, kernel) => sum + (kernel.total ?? 0), 0);

function shareCell(total, kernel) {
  const percent = (100 * total) / (allKernelTime || 1);
  const bar = element("span", "share");
  bar.style.setProperty("--share", `${percent}%`);
  return element("span", "", kernel.upper_bound && "≤ ", kernel.estimated && "≈ ", formatDuration(total), bar);
}

const timeCell = (time, kernel) => kernel.sign + formatDuration(time);

const COLUMNS = [
  { key: "name", title: "Kernel" },
  { key: "options", title: "Build options" },
  { key: "launches", title: "Launches", format: formatCount },
  { key: "timed", title: "Timed", format: formatCount },
  { key: "total", title: "Total", format: shareCell },
  { key: "mean", title: "Mean", format: timeCell },
  { key: "min", title: "Min", format: timeCell },
  { key: "max", title: "Max", format: timeCell },
  { key: "unfinished", title: "Unfinished", format: (count) => count && formatCount(count) },
];

// Without a column, the order is the data's own: what is stuck, then by total time.
const kernelTable = { column: null, ascending: false, chosen: null };

function kernelRow(kernel) {
  const cells = COLUMNS.map(({ key, format }) => {
    if (!format) return element("td", "mono", kernel[key]);
    return element("td", "number", kernel[key] === undefined ? "–" : format(kernel[key], kernel));
  });
  if (kernel.stuck) cells[0].append(element("span", "tag", "STUCK"));
  const row = element("tr", kernel === kernelTable.chosen ? "chosen" : "", ...cells);
  row.tabIndex = 0;
  const choose = () => {
    showSource(kernel);
    focusOn("kernel");
  };
  row.addEventListener("click", choose);
  row.addEventListener("keydown", (event) => event.key === "Enter" && choose());
  return row;
}

function fillKernels() {
  const { column, ascending } = kernelTable;
  const wanted = byId("filter").value.toLowerCase();
  const kernels = data.kernels.filter((each) => `${each.name} ${each.whole_name} ${each.options}`.toLowerCase().includes(wanted));
  if (column) {
    const { key, format } = column;
    const compare = (a, b) => (format ? (a[key] ?? -1) - (b[key] ?? -1) : a[key].localeCompare(b[key]));
    kernels.sort((a, b) => (ascending ? compare(a, b) : compare(b, a)));
  }
  document.querySelector("#kernels tbody").replaceChildren(...kernels.slice(0, MAX_KERNEL_ROWS).map(kernelRow));
  const notes = [
    kernels.length > MAX_KERNEL_ROWS && `the first ${MAX_KERNEL_ROWS} of ${formatCount(kernels.length)}`,
    data.kernels_left_out && `${formatCount(data.kernels_left_out)} more did not fit on this page`,
    data.launches_left_out && `${formatCount(data.launches_left_out)} launches are not counted`,
    data.kernels.some(({ estimated, sign }) => estimated || sign?.startsWith("≈")) && "≈ marks an estimate: some launches were not timed, or are so short that the cost of timing them is taken off",
    data.kernels.some((kernel) => kernel.upper_bound) && "≤ marks a kernel so short that its times are largely the cost of launching it",
    !data.kernels.length && "none was launched",
  ];
  byId("kernels-note").textContent = notes.filter(Boolean).join("; ");
}

function headingCell(column) {
  const sort = () => {
    kernelTable.ascending = kernelTable.column === column ? !kernelTable.ascending : !column.format;
    kernelTable.column = column;
    for (const other of cell.parentNode.children) other.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", kernelTable.ascending ? "ascending" : "descending");
    fillKernels();
  };
  const cell = element("th", column.format ? "number" : "", button(column.title, sort));
  return cell;
}

// Splitting by it leaves plain text, a comment and a keyword in turn.
const SYNTAX =
  /(\/\/.*|\/\*.*?\*\/)|(^\s*#\s*\w+|\b(?:(?:__)?(?:kernel|global|local|constant|private)|const|volatile|for|while|do|if|else|return|break|continue|switch|case|struct|union|typedef)\b)/;

function sourceLine(number, text) {
  const parts = text.split(SYNTAX).map((part, index) => {
    const kind = ["", "comment", "keyword"][index % 3];
    return part && kind ? element("span", kind, part) : part;
  });
  const line = element("div", "line", ...parts);
  line.dataset.number = number;
  return line;
}

// Links to its longest and its latest launches, of those that the timeline has one by one.
function launchRows(kernel) {
  const launches = lanes.flatMap((lane) =>
    lane.spans.flatMap((span, index) => (span.count === 1 && span.label.kernel === kernel ? [{ lane, index, span }] : [])),
  );
  const links = (key) =>
    launches.sort((a, b) => b.span[key] - a.span[key]).slice(0, LISTED_LAUNCHES).flatMap((found) => {
      const { command, duration, state, label } = found.span;
      return [spanLink(`#${command}`, found), state === UNTIMED ? " " : ` (${label.sign}${formatDuration(duration)}) `];
    });
  if (!launches.length) return [["Launches", "all are merged in the timeline; clinspect log has each"]];
  return [["Latest", ...links("begin")], ["Longest", ...links("duration")]];
}

function showDetails(kernel) {
  const sites = kernel.sites.map(([site, count]) => element("div", "launch-site", `${formatCount(count)} × `, element("code", "", site)));
  const rest = kernel.launches - kernel.sites.reduce((sum, [, count]) => sum + count, 0);
  if (rest) sites.push(element("div", "muted", `${formatCount(rest)} × elsewhere`));
  const name = ["Name", element("code", "whole-name", kernel.whole_name)];
  byId("kernel").replaceChildren(definitions([name, ["Launched by", ...sites], ...launchRows(kernel)]));
}

// Scrolls to line `wanted`, or else to the first hint, or else to the kernel.
function showSource(kernel, wanted) {
  kernelTable.chosen = kernel;
  fillKernels();
  showDetails(kernel);
  byId("source-title").textContent = `${kernel.name} ${kernel.options}`;
  const frame = byId("source-lines");
  const source = data.sources[kernel.source];
  if (!source) {
    const reason = kernel.source ? "Its source did not fit on this page." : "The trace has no source for it.";
    frame.replaceChildren(element("p", "muted note", reason));
    return;
  }
  frame.replaceChildren();
  let previous = 0;
  const skipTo = (number) => {
    if (number > previous + 1) frame.append(element("div", "line muted", `… ${counted(number - previous - 1, "line")} left out`));
    previous = number;
  };
  for (const [number, text] of source.lines) {
    skipTo(number);
    const line = frame.appendChild(sourceLine(number, text));
    if (!kernel.hints?.[number]) continue;
    line.classList.add("hinted");
    frame.append(element("p", "hint", kernel.hints[number]));
  }
  skipTo(source.length + 1);
  const definition = source.lines.find(([, text]) => text.includes(`void ${kernel.name}(`));
  const number = wanted ?? Object.keys(kernel.hints ?? {})[0] ?? definition?.[0];
  frame.scrollTop = (frame.querySelector(`[data-number="${Number(number)}"]`)?.offsetTop ?? 0) - 160;
}

function showHint(command, hint) {
  const hinted = data.kernels.filter(({ name, hints }) => name === command.name && hints?.[hint.line]);
  const kernel = hinted.find(({ options }) => options === command.options) ?? hinted[0];
  if (kernel) showSource(kernel, hint.line);
  focusOn("source-lines");
}

function showKernels() {
  document.querySelector("#kernels thead tr").append(...COLUMNS.map(headingCell));
  byId("kernels").classList.toggle("no-options", !data.kernels.some(({ options }) => options));
  byId("filter").addEventListener("input", fillKernels);
  byId("source").hidden = !data.kernels.length;
  if (data.kernels.length) showSource(data.kernels.find(({ hints }) => hints) ?? data.kernels[0]);
  else fillKernels();
}
