function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  byId("theme").textContent = dark ? "Light" : "Dark";
  repaint();
}

// Where the clipboard is not allowed, the text is shown and selected instead.
async function copyText() {
  try {
    await navigator.clipboard.writeText(byId("text").textContent);
    byId("copy").textContent = "Copied";
  } catch {
    byId("text").parentNode.open = true;
    byId("text").scrollIntoView();
    getSelection().selectAllChildren(byId("text"));
  }
}

function main() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  setTheme(prefersDark.matches);
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  byId("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));
  byId("copy").addEventListener("click", copyText);
  const blamed = data.processes.find(({ index }) => culprits.includes(index));
  byId("command").textContent = (blamed ?? data.processes[0])?.command ?? "";
  byId("began").textContent = data.began.split(".")[0];
  showVerdict();
  showTimeline();
  showPlots();
  showKernels();
  showProcesses();
  addEventListener("resize", repaint);
  // Paper is white, and a canvas keeps the colours that it was drawn in.
  let wasDark = false;
  addEventListener("beforeprint", () => {
    wasDark = document.documentElement.dataset.theme === "dark";
    setTheme(false);
    paintNow();
  });
  addEventListener("afterprint", () => setTheme(wasDark));
}

main();
