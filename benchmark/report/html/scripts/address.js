// All of the page's state is in the address, after the #. Controls change the address, and
// the page is then drawn from it, so reload, Back and a shared link all give the same view.

const followers = [];

function address(hash = location.hash) {
  const text = hash.slice(1);
  return new URLSearchParams(text && !text.includes("=") ? { at: text } : text);
}

/** The current address with changes. An empty value removes a key, and a list repeats it. */
function addressWith(changes) {
  const state = address();
  for (const [name, values] of Object.entries(changes)) {
    state.delete(name);
    for (const value of [values].flat().filter(Boolean)) state.append(name, value);
  }
  return `#${state}`;
}

/** Typing passes `replace`, so that Back does not undo one letter at a time. */
function change(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"]({ seen: true }, "", addressWith(changes));
  draw();
}

function draw() {
  const state = address();
  const problems = followers.map((follow) => follow(state)).filter(Boolean);
  const notice = one("#address-problem");
  notice.textContent = problems.join(" ");
  notice.hidden = !problems.length;
}

/** The target or scorer in view. */
const chosen = (name) => one(`.views [name=${name}]`).value;

