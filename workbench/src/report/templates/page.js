"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];
const press = (selector, isIt) => all(selector).forEach((it) => it.setAttribute("aria-pressed", isIt(it)));

// Shades each source line, and its instructions, by one column.
function shadeBy(metric) {
  press("[data-metric]", (it) => it.dataset.metric === metric);
  const heatOf = (row) => row.querySelectorAll(".cost")[metric].style.getPropertyValue("--heat");
  const heats = new Map(all("#source [data-line]").map((row) => [row.dataset.line, heatOf(row)]));
  for (const row of all("[data-line]")) {
    row.querySelector(".text").style.setProperty("--heat", heats.get(row.dataset.line) || 0);
  }
}

// Marks a line in both panes, and scrolls each pane but the one that was clicked.
function showLine(line, clicked) {
  all("[data-line]").forEach((row) => row.classList.toggle("chosen", row.dataset.line === line));
  for (const pane of all("#source, #ir")) {
    const row = pane.querySelector(".chosen");
    if (row && !pane.contains(clicked)) pane.scrollTop = row.offsetTop - pane.clientHeight / 3;
  }
}

function showAccess(access, clicked) {
  press("button[data-access]", (it) => it.dataset.access === access);
  all("[data-figure]").forEach((it) => (it.hidden = it.dataset.figure !== access));
  showLine(document.querySelector("[data-figure]:not([hidden]) [data-goto]").dataset.goto, clicked);
}

document.addEventListener("click", ({ target }) => {
  const { metric, access, goto, line } = target.closest("[data-metric], [data-access], [data-goto], [data-line]")?.dataset ?? {};
  if (metric) shadeBy(metric);
  if (access) showAccess(access, target);
  if (goto ?? line) showLine(goto ?? line, target);
  if (goto && target.closest("svg")) document.querySelector("#code").scrollIntoView();
});

all("[data-metric][aria-pressed=true]").forEach((it) => shadeBy(it.dataset.metric));
const first = document.querySelector(".blamed") ?? document.querySelector("#advice [data-goto], #accesses [data-goto]");
if (first) showLine(first.dataset.line ?? first.dataset.goto, null);
