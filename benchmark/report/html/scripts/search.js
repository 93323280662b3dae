// Finding and marking words.

/** Words and "quoted phrases", in lower case. */
function termsOf(query) {
  const found = query.toLowerCase().matchAll(/"([^"]*)"?|\S+/g);
  return [...found].map(([word, phrase]) => phrase ?? word).filter((term) => term.trim());
}

const MOST_HITS = 200;

/** Where the terms are in a text, as [start, end, class] ranges. */
function hitsIn(text, terms) {
  if (!terms.length) return [];
  const escaped = terms.map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const hits = [];
  for (const { 0: found, index } of text.matchAll(new RegExp(escaped.join("|"), "gi"))) {
    if (hits.push([index, index + found.length, "hit"]) === MOST_HITS) break;
  }
  return hits;
}

/** The text as nodes, with a <mark> around each range. Ranges may overlap. */
function marked(text, ranges) {
  const cuts = distinct([0, text.length, ...ranges.flatMap(([start, end]) => [start, end])]);
  cuts.sort((a, b) => a - b);
  return cuts.slice(1).map((to, place) => {
    const from = cuts[place];
    const kinds = ranges.filter(([start, end]) => start <= from && to <= end).map((r) => r[2]);
    const words = text.slice(from, to);
    return kinds.length ? make(["mark", ...kinds].join("."), words) : words;
  });
}

