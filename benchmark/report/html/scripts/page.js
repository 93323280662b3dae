// The view, folded parts, links and printing; then the start of the script.

function setUpViews(trials) {
  const selects = all(".views select");
  for (const select of selects) {
    select.addEventListener("change", () => change({ [select.name]: select.value }));
  }
  followers.push((state) => {
    const [target, scorer] = selects;
    const defaults = {
      target: () => trialNamed(trials, state.get("trial"))?.target ?? target.options[0].value,
      scorer: () => target.selectedOptions[0].dataset.scorer,
    };
    const problems = selects.map((select) => {
      const wanted = state.get(select.name) ?? defaults[select.name]();
      select.value = wanted;
      if (select.selectedIndex >= 0) return "";
      select.selectedIndex = 0;
      return `This report has no ${select.name} ${wanted}, so it shows ${select.value}.`;
    });
    const place = `${target.selectedIndex * scorer.length + scorer.selectedIndex}`;
    for (const view of all(".view")) {
      view.classList.toggle("away", !view.dataset.views.split(" ").includes(place));
    }
    return problems.join(" ").trim();
  });
}

/** The address lists the parts that differ from how they started, as `open` and `closed`. */
function setUpPart(part) {
  const list = part.open ? "closed" : "open";
  const withPart = (opened) => {
    const others = address().getAll(list).filter((id) => id !== part.id);
    return { [list]: opened === (list === "open") ? [...others, part.id] : others };
  };
  // This also hears the browser's own search opening a part.
  part.addEventListener("toggle", () => {
    const listed = address().getAll(list).includes(part.id);
    if (printing || part.open === (listed === (list === "open"))) return;
    change({ ...withPart(part.open), at: part.open ? part.id : null }, { replace: true });
  });
  followers.push((state) => {
    const listed = state.getAll(list).includes(part.id);
    part.open = printing || listed === (list === "open");
  });
}

/** Go to the place that the address names, and take the keyboard there too. */
function goToPlace() {
  const problem = one("#address-problem:not([hidden])");
  const place = problem ?? document.getElementById(address().get("at"));
  if (!place) return;
  if (place.matches(".part")) {
    place.open = true;
    place.dispatchEvent(new Event("toggle")); // the browser's own would come after the next draw
  }
  place.scrollIntoView();
  const heading = one("h2, summary", place);
  if (!heading || one("dialog[open]")) return;
  if (heading.matches("h2")) heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
}

/** A link keeps the view and the tables as they are. A link to a list replaces its filters. */
function followLink(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const wanted = address(link.hash);
  const changes = Object.fromEntries([...wanted.keys()].map((name) => [name, wanted.getAll(name)]));
  if (wanted.has("trial")) {
    change({ ...NO_TRIAL, target: chosen("target"), at: link.closest(".part")?.id, ...changes });
  } else {
    change(link.hash.includes("=") ? { ...NO_FILTERS, ...NO_TRIAL, ...changes } : changes);
  }
  // Under an open trial the page stays where it is, for the reader to come back to.
  if (!one("dialog[open]")) goToPlace();
}

/** The browser restores the scroll position of an address that it has shown before. */
function arrive() {
  draw();
  if (history.state?.seen) return;
  goToPlace();
  history.replaceState({ seen: true }, "");
}

let printing = false;

function start() {
  const data = one("#trial-data");
  const trials = data ? JSON.parse(data.content.textContent) : [];
  data?.remove();
  document.documentElement.classList.add("live");
  setUpViews(trials);
  all(".part").forEach(setUpPart);
  all(".table").forEach(setUpTable);
  if (data) {
    setUpFilters(one(".filters"), trials);
    setUpDialog(one("#trial"), trials, setUpList(trials));
  } else {
    const missing = (id) => id && `This report has no transcripts. Try: bench show ${id}`;
    followers.push((state) => missing(state.get("trial")));
  }
  addEventListener("click", followLink);
  for (const name of ["hashchange", "pageshow"]) addEventListener(name, arrive);
  for (const name of ["beforeprint", "afterprint"]) {
    addEventListener(name, () => {
      printing = name === "beforeprint";
      draw();
      if (printing) all("dialog .turn").forEach((turn) => (turn.open = true));
    });
  }
  arrive();
}

start();
