// Sorting and filtering tables. The address has `sort.PART=[-]Heading` and `find.PART=words`,
// so they hold for every target and scorer.

function setUpTable(box) {
  const part = box.closest(".part").id;
  const headings = all("th[data-first]", box);
  const rows = all("tbody tr", box);
  const input = one(".find input", box);
  let drawn;

  for (const heading of headings) {
    // The span stays for print, where a button is blank when its table runs over a page.
    const title = heading.textContent;
    const button = make("button", [...heading.firstChild.cloneNode(true).childNodes]);
    heading.dataset.title = title;
    heading.append(button);
    button.addEventListener("click", () => {
      const now = heading.getAttribute("aria-sort");
      const down = now ? now === "ascending" : heading.dataset.first === "descending";
      change({ [`sort.${part}`]: (down ? "-" : "") + title, at: part });
    });
  }
  input?.addEventListener("input", () =>
    change({ [`find.${part}`]: input.value, at: part }, { replace: true }),
  );

  followers.push((state) => {
    const [sort, find] = [`sort.${part}`, `find.${part}`].map((name) => state.get(name) ?? "");
    if (drawn === sort + find) return;
    if (sort || drawn) sortRows(rows, headings, sort);
    drawn = sort + find;
    if (input) filterRows(rows, input, find);
  });
  markOverflow(one(".scroll", box));
}

function sortRows(rows, headings, sort) {
  const down = sort.startsWith("-");
  const heading = headings.find(({ dataset }) => dataset.title === sort.slice(down ? 1 : 0));
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading?.setAttribute("aria-sort", down ? "descending" : "ascending");
  const key = ({ cells: { [heading.cellIndex]: cell } }) =>
    "v" in cell.dataset ? parseFloat(cell.dataset.v) : cell.textContent;
  const order = (a, b) => (down ? -1 : 1) * (typeof a === "number" ? a - b : collator.compare(a, b));
  const keyed = rows.map((row) => [heading ? key(row) : 0, row]);
  // What is unknown is neither high nor low: it goes last either way.
  keyed.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || order(a, b) || 0);
  rows[0].parentElement.append(...keyed.map(([, row]) => row));
}

function filterRows(rows, input, query) {
  const terms = termsOf(query);
  const text = (row) => [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
  const kept = new Set(rows.filter((row) => terms.every((term) => text(row).includes(term))));
  rows.forEach((row) => row.classList.toggle("away", !kept.has(row)));
  input.value = query;
  input.nextElementSibling.value = (query && `${kept.size} of `) + counted(rows.length, "row");
}

function markOverflow(box) {
  const mark = () => box.classList.toggle("wide", box.scrollWidth - box.clientWidth > 1);
  new ResizeObserver(() => requestAnimationFrame(mark)).observe(box);
}

