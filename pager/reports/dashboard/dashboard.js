// The address's fragment says what is shown: nothing, a conversation's id, or an id and a call.
// Whatever comes from the store is added as text, never as markup.
const POLL_MS = 2000;
const STATES = { resident: "resident", held: "may not leave", pinned: "pinned", out: "out" };
const $ = (id) => document.getElementById(id);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) element.append(child);
  return element;
}

function fill(id, children) {
  $(id).replaceChildren();
  for (const child of children) $(id).append(child);
}

const list = (id, lines) => fill(id, lines.map((line) => make("li", {}, line)));

// `words` are the columns that hold text. With `link`, each row's first cell leads there.
function table(id, [titles, ...rows], words, link) {
  const cell = (tag, content, column) => make(tag, { className: words.includes(column) ? "words" : "" }, content);
  const linked = (text, column) => (link && !column ? make("a", { href: link(text) }, text) : text);
  const head = make("tr", {}, titles.map((title, column) => cell("th", title, column)));
  const body = rows.map((row) => make("tr", {}, row.map((text, column) => cell("td", linked(text, column), column))));
  fill(id, [rows.length ? make("table", {}, make("thead", {}, head), make("tbody", {}, body)) : "None."]);
}

async function ask(name, query = {}) {
  const response = await fetch(`${name}?${new URLSearchParams(query)}`).catch(() => {
    throw new Error("The dashboard has stopped. Start it again, and open the new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Plotly is large, so it is loaded when the tables are already on the screen.
let charts;
async function draw(name, query) {
  const figure = await ask(name, query);
  charts ??= new Promise((onload, onerror) => document.head.append(make("script", { src: "charts.js", onload, onerror })));
  await charts;
  await ctxpager.draw($(name), figure);
}

// What is on the screen is not made again, so that a selection or an open block stays.
const shown = new Map();
function isNew(part, content) {
  const before = shown.get(part);
  shown.set(part, JSON.stringify(content));
  return before !== shown.get(part);
}

async function showOverview() {
  const data = await ask("overview", { find: $("find").value });
  [$("overview").hidden, $("conversation").hidden] = [false, true];
  if (!isNew("overview", data)) return;
  list("proxies", data.proxies);
  list("remarks", data.remarks);
  table("periods", data.periods, [0]);
  table("projects", data.projects, [4]);
  table("conversations", data.conversations, [0, 1, 5], (id) => `#${id}`);
  $("unlisted").textContent = data.unlisted ? `${data.unlisted} older ones are not listed. The filter finds them.` : "";
  $("savings").hidden = !data.requests;
  if (data.requests && isNew("savings", data.requests)) await draw("savings");
}

async function showConversation(id, asked) {
  const data = await ask("conversation", { id });
  const call = Number(asked) || data.calls.length;
  [$("overview").hidden, $("conversation").hidden] = [true, false];
  [$("title").textContent, $("about").textContent] = [data.title, data.about];
  if (isNew("number", [id, call, data.calls.length])) Object.assign($("call"), { max: data.calls.length, value: call });
  [$("number").value, $("said").textContent] = [`${call} of ${data.calls.length}`, data.calls[call - 1] ?? ""];
  if (isNew("call", [id, call])) {
    showCall(await ask("call", { id, call }).catch((error) => ({ pages: [], rows: [], lack: error.message })));
  }
  if (!isNew("conversation", data)) return;
  table("collections", data.collections, [0, 1], (number) => `#${id}/${number}`);
  await draw("context", { id });
  $("context").removeAllListeners("plotly_click");
  $("context").on("plotly_click", ({ points }) => goToCall(points[0].x));
}

function showCall({ pages, rows, lack }) {
  const square = (state, title = "") => make("span", { className: `page ${state}`, title });
  const counted = (state) => pages.filter((page) => page.state === state).length;
  fill("map", pages.map((page) => square(page.state, `${page.handle} ${page.line} (${page.tokens} tokens)`)));
  list("legend", Object.entries(STATES).map(([state, name]) => [square(state), `${counted(state)} ${name}`]));
  const side = (blocks, open) => make("div", {}, blocks.map((each) => block(each, open && each.label === "result")));
  const row = ({ sent, seen }) =>
    seen ? make("div", { className: "row changed" }, side(sent), side(seen, seen.length <= 2)) : side(sent);
  fill("rows", lack ? [lack] : rows.map(row));
}

function block({ label, tokens, text }, open) {
  const size = make("span", { className: "muted" }, `${tokens.toLocaleString("en")} tokens`);
  const summary = make("summary", {}, make("b", {}, label), size, make("span", { className: "opening" }, text.slice(0, 200)));
  return make("details", { open: Boolean(open) }, summary, make("pre", {}, text));
}

const place = () => location.hash.slice(1).split("/");
const goToCall = (call) => location.replace(`#${place()[0]}/${call}`);

// One refresh at a time, so that a slow answer can't overwrite a later one.
let queue = Promise.resolve();
let waiting = false;
function refresh() {
  if (waiting) return;
  waiting = true;
  queue = queue.then(async () => {
    waiting = false;
    try {
      await (place()[0] ? showConversation(...place()) : showOverview());
      $("trouble").textContent = "";
    } catch (error) {
      $("trouble").textContent = error.message;
    }
  });
}

addEventListener("hashchange", refresh);
$("find").addEventListener("input", refresh);
$("call").addEventListener("change", () => goToCall($("call").value));
setInterval(() => document.hidden || refresh(), POLL_MS);
refresh();
