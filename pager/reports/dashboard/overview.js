// The first page: the savings, the projects and the list of conversations.
import { ask } from "./asking.js";
import { $, fill, list, make, table } from "./elements.js";
import { addressOf, go, place } from "./place.js";

const DATES = 5; // under the chart, at most
const AT_ONCE = 50; // conversations
const IN_WORDS = ["name", "project"]; // these columns are first sorted from A, and the others from the largest

export class Overview {
  template = "overview";

  async load() {
    const { find, sort, part } = place;
    this.data = await ask("overview", { find, sort, part, size: AT_ONCE });
  }

  mount() {
    $("find").addEventListener("input", () => go({ find: $("find").value, part: "" }));
  }

  show() {
    const { title, proxies, remarks, stored, requests, periods, days, effects, control, projects } = this.data;
    fill("title", title);
    $("periods").hidden = $("figures").hidden = !requests;
    $("lists").hidden = !stored;
    list("proxies", proxies);
    list("remarks", remarks);
    table("periods", periods);
    showDays(days);
    table("effects", effects);
    showControl(control);
    table("projects", projects, { order: [4, 0, 1, 2, 3], words: [4] });
    showConversations(this.data.conversations, this.data.listing);
  }

  unmount() {}
}

// Plain elements, since to load Plotly takes longer than all the rest of the page. Each date is in its bar's column.
function showDays({ bars, top, bottom }) {
  const sizes = [0, ...bars.map((bar) => bar.size)];
  const [most, least] = [Math.max(...sizes), Math.min(...sizes)];
  const share = (size) => `${(100 * size) / (most - least || 1)}%`;
  const every = Math.ceil(bars.length / DATES);
  const day = ({ date, size, text }, index) => {
    const style = `bottom: ${share(Math.min(size, 0) - least)}; height: ${share(Math.abs(size))}`;
    const isDated = (bars.length - 1 - index) % every === 0;
    const bar = make("div", { class: size < 0 ? "bar lost" : "bar", style });
    return make("div", { class: "day", title: text, role: "img" }, bar, isDated ? make("span", { class: "date" }, date) : []);
  };
  const zero = make("div", { class: "zero", style: `bottom: ${share(-least)}` });
  const scale = make("div", { class: "scale" }, make("span", {}, most > least ? top : ""), make("span", {}, bottom));
  fill("savings", scale, make("div", { class: "bars" }, zero, bars.map(day)));
}

function showControl(control) {
  $("control").hidden = !control;
  if (!control) return;
  fill("introduction", control.introduction);
  $("measures").hidden = !control.rows.length;
  table("measures", control.rows);
  list("warnings", control.warnings);
}

function showConversations(rows, { names, untitled, orders, sort, part, parts, extent }) {
  if ($("find").value !== (place.find ?? "")) $("find").value = place.find ?? "";
  const link = (id, changes, text) => make("a", { id, href: addressOf({ ...place, ...changes }) }, text);
  const heading = (title, attributes, column) => {
    const [up, down] = [orders[column], `-${orders[column]}`];
    const [usual, reversed] = IN_WORDS.includes(up) ? [up, down] : [down, up];
    const direction = { [up]: "ascending", [down]: "descending" }[sort];
    const sorting = link(`sort-${up}`, { sort: sort === usual ? reversed : usual, part: "" }, title);
    return make("th", { ...attributes, "aria-sort": direction }, sorting);
  };
  const first = (id, row) => {
    const [title, shortId] = names[row];
    const opening = make("a", { id: `open-${id}`, href: `#${id}` }, title || shortId);
    return title ? [opening, " ", make("span", { class: "muted id" }, shortId)] : opening;
  };
  table("conversations", rows, { order: [0, 5, 1, 2, 3, 4], words: [0, 5], first, heading });
  const step = (id, to, text) => (to >= 1 && to <= parts ? link(id, { part: to }, text) : make("span", {}, text));
  const steps = [step("first", part > 1 && 1, "First"), step("previous", part - 1, "Previous")];
  steps.push(step("next", part + 1, "Next"), step("last", part < parts && parts, "Last"));
  const reading = untitled ? make("span", {}, `Still reading ${untitled.toLocaleString("en")} titles`) : [];
  fill("parts", make("span", {}, extent), parts > 1 ? steps : [], reading);
  if (untitled) go({}); // which asks again at once
}
