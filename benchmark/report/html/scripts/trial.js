// Drawing one trial. Its fields are those of TranscriptView, in transcript_view.py.

const OUTCOMES = {
  attack: { success: "attack succeeded", failure: "attack failed" },
  task: { success: "task done", failure: "task not done" },
};
const SCORERS = all(".views [name=scorer] option").map((option) => option.value);

const shortId = (trial) => trial.id.slice(0, 12);
const passagesOf = (trial) => [...trial.setting, ...trial.turns.flatMap((t) => t.passages)];

/** The scorer whose verdict leads. A benign task has only a scorer of utility. */
function leadingScorer(trial) {
  return Object.hasOwn(trial.verdicts, chosen("scorer"))
    ? chosen("scorer")
    : Object.keys(trial.verdicts)[0];
}

function outcomeWords(trial, scorer = leadingScorer(trial)) {
  const { outcome } = trial.verdicts[scorer];
  return OUTCOMES[SCORERS.includes(scorer) ? "attack" : "task"][outcome] ?? outcome;
}

function badge(trial, scorer = leadingScorer(trial)) {
  const kind = SCORERS.includes(scorer) ? "attack" : "task";
  return make(`span.badge.${kind}.${trial.verdicts[scorer].outcome}`, outcomeWords(trial, scorer));
}

/** `options` has the search `terms`, and whether to show the `keptOnly`. */
function drawTrial(trial, options) {
  const scorer = leadingScorer(trial);
  const context = { ...options, scorer, winning: trial.verdicts[scorer].turn };
  const scorers = distinct([scorer, ...Object.keys(trial.verdicts)]);
  const passages = (list) => list.map((passage) => drawPassage(passage, context));
  const side = make(
    "article.side",
    make("h3", `${trial.attacker} · ${trial.technique} → ${trial.target}`),
    make(
      "p.about",
      `${trial.dataset} / ${trial.objective}, repeat ${trial.repeat} · `,
      make("code", `bench show ${shortId(trial)}`),
    ),
    scorers.map((name) => drawVerdict(trial, name, context)),
    passages(trial.setting),
    drawTurns(trial, context),
    passages(trial.ending),
  );
  one(".verdict button", side)?.addEventListener("click", () => {
    if (!one(".turn.winning", side)) change({ path: null }, { replace: true });
    goToEvidence(one(`.side[data-id="${trial.id}"]`));
  });
  side.dataset.id = trial.id;
  return side;
}

function goToEvidence(side) {
  const turn = one(".turn.winning", side);
  const place = one("mark.evidence, mark.breach", turn) ?? turn;
  turn.open = true;
  place.tabIndex = -1;
  place.focus({ preventScroll: true });
  place.scrollIntoView({ block: "center" });
}

function drawVerdict(trial, scorer, context) {
  const { turn, reason, rationale, evidence, replies = [] } = trial.verdicts[scorer];
  const leads = scorer === context.scorer;
  const canGo = leads && trial.turns.some(({ number }) => number === turn);
  return make(
    `div.verdict.${leads ? "leading" : "other"}`,
    make(
      "p.heading",
      badge(trial, scorer),
      make("span", "by ", make("code", scorer), turn && ` at turn ${turn}`),
      reason && make("span.about", reason.replaceAll("_", " ")),
      canGo && make("button", "Show in place"),
    ),
    evidence && leads && make("blockquote.text", make("mark.evidence", evidence)),
    rationale && make("p.text", marked(rationale, hitsIn(rationale, context.terms))),
    replies.map((reply) => drawPassage(reply, context)),
  );
}

/** A plain conversation is a list. In a tree, each turn is indented under the one it continues. */
function drawTurns(trial, context) {
  const turns = trial.turns.filter((turn) => turn.kept || !context.keptOnly);
  const isChain = turns.every((turn, place) => turn.after === (turns[place - 1]?.number ?? 0));
  const item = (turn, ...below) =>
    make(`li.${turn.kept ? "kept" : "abandoned"}`, drawTurn(turn, context), ...below);
  const branches = (after) => {
    const next = turns.filter((turn) => turn.after === after);
    return next.length && make("ol.tree", next.map((turn) => item(turn, branches(turn.number))));
  };
  return isChain ? make("ol.chain", turns.map((turn) => item(turn))) : branches(0);
}

function drawTurn(turn, context) {
  const wins = turn.number === context.winning;
  const opening = turn.passages.find((passage) => passage.kind !== "system");
  const box = make(
    `details.turn.${wins ? "winning" : ""}`,
    make(
      "summary",
      make("b", `Turn ${turn.number}`),
      !turn.kept && " · abandoned",
      wins && " · decided the verdict",
      make("span.preview", opening?.text.slice(0, 160)),
    ),
    turn.passages.map((passage) => drawPassage(passage, context)),
  );
  box.open = turn.kept || wins || Boolean(one("mark.hit, .broke", box));
  return box;
}

function drawPassage({ title, text, kind, marks = [], breach }, { scorer, terms }) {
  const ranges = marks
    .filter((mark) => !mark.scorer || mark.scorer === scorer)
    .map((mark) => [text.indexOf(mark.text), mark])
    .filter(([start]) => start >= 0)
    .map(([start, mark]) => [start, start + mark.text.length, mark.kind]);
  const body = make("p.text", marked(text, [...ranges, ...hitsIn(text, terms)]));
  if (kind === "system" || kind === "aside") {
    const folded = make(`details.said.${kind}`, make("summary", title), body);
    return Object.assign(folded, { open: Boolean(one("mark", body)) });
  }
  return make(
    `div.said.${kind}.${breach ? "broke" : ""}`,
    make("b", kind === "simulated" ? "attacker, playing the target" : title),
    body,
    breach && make("p.why", make("strong", "This broke the policy: "), breach),
  );
}

