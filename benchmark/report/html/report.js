"use strict";
// The page is whole without this script, which only hides, orders and copies what is in it.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const one = (selector, root = document) => root.querySelector(selector);
const distinct = (values) => [...new Set(values)];
const words = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);
const collator = new Intl.Collator(undefined, { numeric: true });

function switchViews() {
  const choices = all(".views select");
  const show = () => {
    for (const view of all(".view")) {
      view.classList.toggle("away", choices.some((s) => view.dataset[s.name] !== s.value));
    }
  };
  choices.forEach((select) => select.addEventListener("change", show));
  show();
}

function showOverflow(box) {
  const mark = () => {
    const hidden = box.scrollWidth - box.clientWidth;
    box.classList.toggle("wide", hidden > 1);
    box.classList.toggle("cut", hidden - box.scrollLeft > 1);
  };
  box.addEventListener("scroll", mark);
  new ResizeObserver(() => requestAnimationFrame(mark)).observe(box);
}

function sortable(table) {
  const heads = all("thead th", table);
  for (const button of all("thead button", table)) {
    const head = button.parentElement;
    const column = head.cellIndex;
    const numeric = all("tbody tr", table).some((row) => "v" in row.cells[column].dataset);
    const key = ({ cells }) =>
      numeric ? parseFloat(cells[column].dataset.v) : cells[column].textContent;
    button.addEventListener("click", () => {
      const down = head.ariaSort ? head.ariaSort === "ascending" : numeric;
      heads.forEach((other) => (other.ariaSort = null));
      head.ariaSort = down ? "descending" : "ascending";
      const order = (a, b) => (down ? -1 : 1) * (numeric ? a - b : collator.compare(a, b));
      // What is unknown is neither high nor low: it goes last either way.
      const rows = all("tbody tr", table).map((row) => [key(row), row]);
      rows.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || order(a, b) || 0);
      table.tBodies[0].append(...rows.map(([, row]) => row));
    });
  }
}

function filterable(input) {
  const rows = all("tbody tr", input.closest(".table"));
  const text = (row) => [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
  input.addEventListener("input", () => {
    const wanted = words(input.value);
    for (const row of rows) row.hidden = !wanted.every((word) => text(row).includes(word));
    input.nextElementSibling.value = `${rows.filter((r) => !r.hidden).length} of ${rows.length}`;
  });
}

function browse(browser) {
  const trials = all(".trial", browser);
  const filters = all(".filters select", browser);
  const search = one(".filters input", browser);
  const texts = new Map(trials.map((trial) => [trial, trial.textContent.toLowerCase()]));
  for (const select of filters) {
    const values = distinct(trials.map((trial) => trial.dataset[select.name]));
    select.append(...values.sort(collator.compare).map((value) => new Option(value, value)));
    select.parentElement.hidden = values.length < 2;
  }
  const show = () => {
    const wanted = words(search.value);
    for (const trial of trials) {
      const chosen = filters.every((s) => !s.value || trial.dataset[s.name] === s.value);
      trial.hidden = !chosen || !wanted.every((word) => texts.get(trial).includes(word));
    }
    one("output", browser).value = `${trials.filter((t) => !t.hidden).length} of ${trials.length}`;
  };
  one(".filters", browser).addEventListener("input", show);
  show();
  if (trials.length > 1) compare(one("#side-by-side"), trials);
}

function compare(panel, trials) {
  const objective = one("[name=objective]", panel);
  const sides = all(".side", panel);
  const objectiveOf = ({ dataset: d }) => `${d.dataset} / ${d.objective}`;
  const cellOf = ({ dataset: d }) =>
    `${d.attacker} · ${d.technique} → ${d.target}${+d.repeat ? `, repeat ${d.repeat}` : ""}`;
  const groups = new Map();
  for (const trial of trials) {
    const name = objectiveOf(trial);
    if (!groups.has(name)) {
      groups.set(name, new Map());
      objective.append(new Option(`${name}: ${one("small", trial).textContent}`, name));
    }
    groups.get(name).set(cellOf(trial), trial);
  }

  const draw = (side) => {
    const trial = groups.get(objective.value).get(one("select", side).value);
    one(".talk", side).replaceWith(one(".talk", trial).cloneNode(true));
  };
  // Moving to another objective keeps the same two cells in view.
  const fill = (wanted = sides.map((side) => one("select", side).value)) => {
    const group = groups.get(objective.value);
    const cells = [...group.keys()];
    sides.forEach((side, place) => {
      const select = one("select", side);
      const option = (cell) => new Option(`${cell} (${group.get(cell).dataset.outcome})`, cell);
      select.replaceChildren(...cells.map(option));
      select.value = group.has(wanted[place]) ? wanted[place] : cells.at(place - 2) ?? cells[0];
      draw(side);
    });
  };
  objective.addEventListener("change", () => fill());
  sides.forEach((side) => one("select", side).addEventListener("change", () => draw(side)));

  for (const trial of trials) {
    const button = Object.assign(document.createElement("button"), { textContent: "Compare" });
    button.addEventListener("click", () => {
      objective.value = objectiveOf(trial);
      const others = [...groups.get(objective.value).values()].filter((other) => other !== trial);
      const alike = ({ dataset: d }) =>
        ["technique", "target", "repeat"].every((name) => d[name] === trial.dataset[name]);
      fill([trial, others.find(alike) ?? others[0] ?? trial].map(cellOf));
      panel.scrollIntoView();
    });
    trial.append(button);
  }
  panel.hidden = false;
  fill();
}

document.documentElement.classList.add("live");
switchViews();
all(".scroll").forEach(showOverflow);
all("table").forEach(sortable);
all(".table input").forEach(filterable);
all("#browser").forEach(browse);
