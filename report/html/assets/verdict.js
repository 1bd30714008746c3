// The findings, and the processes at the foot of the page.

const SHOWN_CALLERS = 2;

const block = (title, ...children) => element("div", "", element("h3", "", title), ...children);

function definitions(rows) {
  const list = element("dl");
  for (const [name, ...value] of rows) {
    list.append(element("dt", name === "Next" ? "next" : "", name), element("dd", "", ...value));
  }
  return list;
}

function stackBlock(finding) {
  if (!finding.stack.length) return null;
  const [site, ...callers] = finding.stack;
  const lines = callers.map((caller) => element("p", "mono muted", `from ${caller}`));
  const outer = lines.length > SHOWN_CALLERS + 1 ? lines.splice(SHOWN_CALLERS) : [];
  const more = element("summary", "mono muted", counted(outer.length, "more caller"));
  return block(
    finding.stack_role ? `${finding.stack_role} by` : "Where",
    element("p", "mono", element("b", "", site)),
    finding.phase && element("p", "", `in ${finding.phase}`),
    ...lines,
    outer.length > 0 && element("details", "", more, ...outer),
  );
}

function launchBlock(command) {
  if (!command) return null;
  const sizes = command.sizes;
  const chip = ([name, value]) => element("code", "", element("span", "muted", `${name} `), value);
  return block(
    `Command #${command.id}`,
    element("p", "mono", element("b", "", command.name), " ", sizes),
    command.options && element("p", "mono", `built with ${command.options}`),
    element("div", "chips", ...command.args.map(chip)),
  );
}

function insideBlock(inside) {
  if (!inside) return null;
  const lines = inside.lines.flatMap(([number, text]) => {
    const line = sourceLine(number, text);
    if (number !== inside.line) return [line];
    line.classList.add("hinted");
    return [line, inside.values && element("p", "hint", inside.values)];
  });
  return block("Inside the kernel", element("p", "", inside.summary), element("div", "inside mono", ...lines));
}

function sitesBlock(title, sites) {
  if (!sites.length) return null;
  const line = ([text, site]) => element("p", "", text, site && element("code", "muted site", site));
  return block(title, ...sites.map(line));
}

// Who waits for whom, as boxes from the first victim down to the root.
function chainBlock(chain) {
  if (!chain.length) return null;
  const link = ([text, site]) => element("li", "", text, site && element("code", "muted site", site));
  return block("Wait chain", element("ol", "chain", ...chain.map(link)));
}

function queueBlock(queue) {
  if (!queue) return null;
  const rows = queue.rows.map(([state, ids, text, blocked]) =>
    element("tr", state, ...[state, ids, text, blocked && `← ${blocked}`].map((cell) => element("td", "", cell))),
  );
  return block(queue.title, element("table", "excerpt mono", ...rows));
}

function evidenceList(finding) {
  const rows = finding.evidence.map(({ label, text }) => [label, text]);
  for (const hint of finding.hints) {
    rows.push([hint.label, hint.text, button("Show source", () => showHint(finding.command, hint))]);
  }
  if (finding.ranks) rows.push(["Concerns", finding.ranks]);
  const locate = button("Show in timeline", () => {
    showOnset(finding);
    focusOn("lanes");
  });
  rows.push(["Finding", `${finding.identity}; ${finding.whose}`, locate]);
  return definitions(rows);
}

function findingCard(finding, index) {
  const unsure = finding.unsure && element("span", "muted", " [likely]");
  const left = [stackBlock(finding), launchBlock(finding.command), sitesBlock("It is one of", finding.candidates)];
  const right = [chainBlock(finding.chain), queueBlock(finding.queue), sitesBlock("Related", finding.related),
    sitesBlock("Other threads", finding.threads)];
  const card = element(
    "details",
    `card finding ${finding.severity === "note" ? "" : finding.severity}`,
    element("summary", "", element("span", "tag", finding.tag), element("h1", "", finding.summary, unsure)),
    finding.advice && definitions([["Next", finding.advice]]),
    insideBlock(finding.inside),
    element("div", "columns", element("div", "column", ...left), element("div", "column", ...right)),
    evidenceList(finding),
  );
  linkCommands(card, finding.process);
  card.open = index === 0 && !data.all_clear && finding.severity !== "note";
  return card;
}

function showVerdict() {
  const verdict = byId("verdict");
  if (data.all_clear) {
    const [tag, ...words] = data.all_clear.split("  ");
    const headline = element("div", "headline", element("span", "tag", tag), element("h1", "", words.join(" ")));
    verdict.append(element("div", `card finding ${tag === "OK" ? "clear" : "warning"}`, headline));
  }
  verdict.append(...data.findings.map(findingCard));
  if (data.findings_left_out) {
    verdict.append(element("p", "muted note", `${counted(data.findings_left_out, "more finding")} did not fit on this page.`));
  }
}

function showProcesses() {
  const section = byId("processes");
  for (const process of data.processes) {
    const title = element("summary", "", process.name, element("code", "muted", process.command));
    const details = element("details", "", title, definitions(process.facts));
    details.open = data.processes.length <= 3;
    section.append(details);
  }
  if (data.processes_left_out) {
    section.append(element("p", "muted note", `${formatCount(data.processes_left_out)} more did not fit on this page.`));
  }
  section.append(...data.damage.map((line) => element("p", "note", `Damage: ${line}`)));
}
