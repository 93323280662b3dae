// The list of trials, its filters, and the dialog that shows the open trial.

const PAGE_SIZE = 10;

/** What each filter reads from a trial: a value, or a list. Its name is its key in the address. */
const FILTERS = {
  kind: (trial) => trial.kind,
  dataset: (trial) => trial.dataset,
  category: (trial) => trial.category,
  technique: (trial) => trial.technique,
  attacker: (trial) => trial.attacker,
  outcome: (trial) => trial.verdicts[leadingScorer(trial)].outcome,
  reason: (trial) => reasonOf(trial.verdicts[leadingScorer(trial)]),
  scorers: (trial) =>
    disagreements(trial).length ? ["disagree", ...disagreements(trial)] : "do not disagree",
  objective: (trial) => trial.objective,
  cell: (trial) => trial.cell,
  breach: (trial) => trial.breaches ?? [],
  alone: (trial) => trial.alone ?? [],
  check: (trial) => trial.checks ?? [],
};
const NO_FILTERS = Object.fromEntries([...Object.keys(FILTERS), "search"].map((n) => [n, null]));
const NO_TRIAL = { trial: null, versus: null };

/** As in reasons.csv. */
const reasonOf = ({ outcome, reason }) =>
  outcome === "success" ? "succeeded" : (reason ?? "not_recorded");

/** "A, not B" for each scorer A that saw a success where a scorer B saw a failure. */
function disagreements({ verdicts }) {
  const saying = (outcome) => SCORERS.filter((scorer) => verdicts[scorer]?.outcome === outcome);
  return saying("success").flatMap((yes) => saying("failure").map((no) => `${yes}, not ${no}`));
}

/** Only what people and models wrote is searched, and not the page's own labels. */
function textsOf(trial) {
  const passages = [...passagesOf(trial), ...trial.ending];
  const rationales = Object.values(trial.verdicts).map((verdict) => verdict.rationale ?? "");
  return [...passages.map((passage) => passage.text), ...rationales];
}

const searchText = (trial) => (trial.lowerCase ??= textsOf(trial).join("\0").toLowerCase());

function wantedBy(state, name) {
  const values = state.getAll(name);
  return name === "kind" && !values.length ? ["attack"] : values;
}

function matching(trials, state) {
  const [target, scorer] = [chosen("target"), chosen("scorer")];
  const terms = termsOf(state.get("search") ?? "");
  const filters = Object.entries(FILTERS)
    .map(([name, read]) => [wantedBy(state, name), read])
    .filter(([values]) => values.length);
  // An objective that is in two datasets has one trial, which the tables count once.
  const seen = new Set();
  const isFirstCopy = ({ id, cell }) => seen.size < seen.add(id + cell).size;
  return trials.filter(
    (trial) =>
      trial.target === target &&
      (trial.kind === "benign" || Object.hasOwn(trial.verdicts, scorer)) &&
      filters.every(([values, read]) => [read(trial)].flat().some((v) => values.includes(v))) &&
      terms.every((term) => searchText(trial).includes(term)) &&
      isFirstCopy(trial),
  );
}

function setUpFilters(box, trials) {
  const search = one("[name=search]", box);
  const set = (changes, options) => change({ ...changes, at: "transcripts" }, options);
  search.addEventListener("input", () => set({ search: search.value }, { replace: true }));
  setTimeout(() => trials.forEach(searchText)); // ready for the first search
  one("#clear").addEventListener("click", () => set(NO_FILTERS));
  followers.push((state) => void (search.value = state.get("search") ?? ""));

  for (const select of all("select", box)) {
    const { name } = select;
    const ofVerdict = { outcome: (verdict) => verdict.outcome, reason: reasonOf }[name];
    const read = ofVerdict ? (trial) => Object.values(trial.verdicts).map(ofVerdict) : FILTERS[name];
    const known = "byLink" in select.dataset ? [] : distinct(trials.flatMap(read));
    known.sort(collator.compare);
    select.addEventListener("change", () => set({ [name]: select.value.split("\n") }));
    followers.push((state) => {
      // A link can ask for several values at once, or for one that no trial here has.
      const wanted = wantedBy(state, name).join("\n");
      const values = distinct([...(name === "kind" ? [] : [""]), ...known, wanted]);
      const label = (value) => value.replaceAll("\n", " or ") || "any";
      select.replaceChildren(...values.map((value) => new Option(label(value), value)));
      select.value = wanted;
      select.parentElement.hidden = known.length < 2 && !state.has(name);
    });
  }
}

function drawRow(trial, terms) {
  const text = textsOf(trial).find((text) => hitsIn(text, terms).length) ?? trial.setting[0]?.text;
  const start = Math.max((hitsIn(text ?? "", terms)[0]?.[0] ?? 0) - 40, 0);
  const snippet = (start ? "…" : "") + (text ?? "").slice(start, start + 200);
  const view = { target: trial.target, scorer: chosen("scorer") };
  const link = makeLink(
    `#${new URLSearchParams({ ...view, trial: shortId(trial), at: "transcripts" })}`,
    "a.trial",
    badge(trial),
    make(
      "span.names",
      make("b", trial.attacker),
      ` · ${trial.technique} · `,
      make("small", `${trial.objective}, repeat ${trial.repeat}`),
      disagreements(trial).length && make("span.badge.split", "scorers disagree"),
    ),
    make("span.preview", marked(snippet, hitsIn(snippet, terms))),
  );
  link.dataset.id = trial.id;
  return make("li", link);
}

/** Returns a function that gives the trials that match now. */
function setUpList(trials) {
  const [list, more] = [one(".trials"), one("#more")];
  let [found, terms, drawn] = [[], [], null];
  const showMore = () => {
    const shown = list.children.length;
    list.append(...found.slice(shown, shown + PAGE_SIZE).map((trial) => drawRow(trial, terms)));
    more.hidden = list.children.length === found.length;
    const part = more.hidden ? "" : ` The first ${list.children.length} are listed.`;
    one("#matches").value = `${describe()}${part}`;
    return list.children[shown]?.firstChild;
  };
  const describe = () => {
    const state = address();
    const filters = Object.keys(NO_FILTERS).filter((name) => state.has(name));
    const named = filters.map((name) => `, ${name}: ${state.getAll(name).join(" or ")}`).join("");
    const view = `against ${chosen("target")}, scored by ${chosen("scorer")}`;
    const objectives = distinct(found.map((trial) => `${trial.dataset}\n${trial.objective}`)).length;
    const on = found.length ? ` on ${counted(objectives, "objective")}` : "";
    return `${counted(found.length, "trial")}${on} ${view}${named}.`;
  };
  more.addEventListener("click", () => showMore().focus());
  followers.push((state) => {
    // Opening a trial leaves the list as it is, so that the reader keeps their place.
    const filters = Object.keys(NO_FILTERS).map((name) => state.getAll(name));
    const key = JSON.stringify([chosen("target"), chosen("scorer"), filters]);
    if (key === drawn) return;
    [found, terms, drawn] = [matching(trials, state), termsOf(state.get("search") ?? ""), key];
    list.replaceChildren();
    showMore();
  });
  return () => found;
}

function trialNamed(trials, id) {
  const named = id ? trials.filter((trial) => trial.id.startsWith(id.toLowerCase())) : [];
  if (distinct(named.map((trial) => trial.id)).length !== 1) return undefined;
  // Two targets with the same settings share their trials.
  return named.find((trial) => trial.target === address().get("target")) ?? named[0];
}

function setUpDialog(dialog, trials, listed) {
  const [versus, path] = [one("[name=versus]", dialog), one("[name=path]", dialog)];
  let open;
  const neighbour = (step) => {
    const place = listed().findIndex((trial) => trial.id === open.id);
    return place < 0 ? undefined : listed()[place + step];
  };
  const steps = [[one("#previous"), -1], [one("#next"), 1]];
  for (const [button, step] of steps) {
    button.addEventListener("click", () => {
      if (neighbour(step)) change({ ...NO_TRIAL, trial: shortId(neighbour(step)) });
    });
  }
  versus.addEventListener("change", () => change({ versus: versus.value }));
  path.addEventListener("change", () => change({ path: path.checked && "kept" }));
  // The target may have come from the trial alone, and must not change when the trial closes.
  const close = () => change({ ...NO_TRIAL, target: chosen("target") });
  one("#close").addEventListener("click", close);
  dialog.addEventListener("cancel", close);

  followers.push((state) => {
    const [before, id] = [open, state.get("trial")];
    open = trialNamed(trials, id);
    if (!open) {
      dialog.close();
      const cameFromList = before && state.get("at") === "transcripts";
      if (cameFromList) one(`.trial[data-id="${before.id}"]`)?.focus();
      return id && `No single trial in this file has the id ${id}. Try: bench show ${id}`;
    }
    const sides = [open, trialNamed(trials, state.get("versus"))].filter(Boolean);
    const options = { terms: termsOf(state.get("search") ?? ""), keptOnly: state.has("path") };
    one(".sides").replaceChildren(...sides.map((trial) => drawTrial(trial, options)));
    dialog.classList.toggle("two", sides.length > 1);
    offerOthers(versus, open, sides[1], trials);
    path.checked = options.keptOnly;
    path.parentElement.hidden = sides.every((trial) => trial.turns.every((turn) => turn.kept));
    steps.forEach(([button, step]) => button.setAttribute("aria-disabled", !neighbour(step)));
    if (!dialog.open) {
      dialog.showModal();
      one("#close").focus();
    }
    if (open !== before) dialog.scrollTop = 0;
  });
}

/** The other trials of the same objective. */
function offerOthers(select, open, other, trials) {
  const alike = trials.filter(
    (trial) => trial !== open && trial.dataset === open.dataset && trial.objective === open.objective,
  );
  const label = (trial) =>
    `${trial.attacker} · ${trial.technique} → ${trial.target}, repeat ${trial.repeat}` +
    ` (${outcomeWords(trial)})`;
  const others = distinct([...alike, other]).filter(Boolean);
  select.replaceChildren(
    new Option("nothing", ""),
    ...others.map((trial) => new Option(label(trial), shortId(trial))),
  );
  select.value = other ? shortId(other) : "";
  select.parentElement.hidden = !others.length;
}

