// One conversation: its figures, its chart, what the model saw at one call, and any page whole.
import { ask, askForPart } from "./asking.js";
import { $, fill, list, make, table } from "./elements.js";
import { addressOf, go, isPressed, kept, place } from "./place.js";

const STATES = { resident: "in the context", held: "may not leave", pinned: "pinned", out: "out" };
const OPEN_TOKENS = 600; // up to this size, what we wrote in place of a result is open at first
const HANDLE = /\b([a-z2-7]{7}(?:@[0-9a-f]{8})?)\b/; // after the @ is another conversation's id

// Plotly is large, so it is loaded only for a conversation, and nothing but the chart waits for it.
let plotly;
const loadPlotly = () =>
  (plotly ??= new Promise((onload) => {
    document.head.append(Object.assign(make("script", { src: "charts.js" }), { onload }));
  }));

export class Conversation {
  template = "conversation";
  parts = {}; // the call and the page: each as it was last asked for, with the answer

  constructor(id) {
    this.id = id;
  }

  // The number of the call that is wanted. An address without one follows the newest.
  get number() {
    const calls = this.data.calls.length;
    return Math.min(Math.max(parseInt(place.call) || calls, 1), calls);
  }

  async load({ isMove }) {
    if (!isMove || !this.data) this.data = await ask("conversation", { id: this.id });
    await Promise.all([this.loadPart("call", this.number), this.loadPart("page", place.page)]);
  }

  // Neither a call nor a page ever changes, unless something is erased.
  async loadPart(name, which) {
    const { epoch } = this.data;
    if (this.parts[name]?.which === which && this.parts[name]?.epoch === epoch) return;
    const content = which ? await askForPart(name, { id: this.id, [name]: which }) : {};
    this.parts[name] = { which, epoch, content, isNew: true };
  }

  mount() {
    this.chart = $("context");
    this.events = new AbortController();
    const on = (target, kind, act) => target.addEventListener(kind, act, { signal: this.events.signal });
    on($("call"), "input", () => this.goTo($("call").value));
    on($("follow"), "change", () => this.goTo($("follow").checked ? "" : this.number));
    on($("page"), "close", () => place.page && go({ page: "" }));
    on($("rows"), "click", ({ target }) => {
      const block = target.closest("a") ? null : target.closest("summary")?.parentElement;
      if (block) kept.open[block.id] = !block.open;
    });
    // Once the reader turns to a call, newer ones no longer take its place.
    const stay = () => place.call || !this.number || this.goTo(this.parts.call.which);
    for (const id of ["map", "rows"]) for (const kind of ["pointerdown", "focusin"]) on($(id), kind, stay);
    on(window, "scroll", () => $("call").getBoundingClientRect().bottom < 0 && stay());
  }

  goTo(call) {
    go({ call });
    this.showSlider();
  }

  show() {
    const { name, title, about, effects, collected, collections } = this.data;
    fill("title", name || title);
    fill("about", about);
    table("effects", effects);
    fill("collected", collected);
    const first = (call) => make("a", { id: `collection-${call}`, href: addressOf({ id: this.id, call }) }, call);
    table("collections", collections, { order: [0, 4, 2, 3, 1], words: [0, 1], first });
    $("billed").hidden = !this.number;
    $("unbilled").hidden = Boolean(this.number);
    this.showSlider();
    const { call, page } = this.parts;
    if (call.isNew) this.showCall(call.content);
    if (page.isNew && page.which === place.page) this.showPage(page);
    call.isNew = false;
    this.showChart();
  }

  // It goes by the place as it is now, so a slow answer can't take back a later key press.
  showSlider() {
    const { calls } = this.data;
    if (!isPressed) $("call").max = calls.length; // or it would shift under the pointer
    if ($("call").valueAsNumber !== this.number) $("call").value = this.number;
    $("follow").checked = !place.call;
    fill("number", `${this.number} of ${calls.length}`);
    fill("said", calls[this.number - 1] ?? "");
  }

  // A chart that can't be had or drawn now is tried again at the next refresh.
  async showChart() {
    const calls = this.data.calls.length;
    if (!calls || calls === this.charted || this.isCharting) return;
    this.isCharting = true;
    const [figure] = await Promise.all([ask("context", { id: this.id }), loadPlotly()]).catch(() => []);
    if (figure && !isPressed && this.chart.isConnected) await this.draw(figure, calls);
    this.isCharting = false;
  }

  async draw({ data, layout }, calls) {
    const isFirst = !this.charted;
    this.charted = calls;
    for (const [axis, range] of Object.entries(kept.zoom ?? {})) Object.assign(layout[axis], { range, autorange: false });
    await ctxpager.draw(this.chart, { data, layout: { ...layout, uirevision: this.id } });
    if (!isFirst) return;
    this.chart.on("plotly_click", ({ points }) => this.goTo(points[0].x));
    this.chart.on("plotly_relayout", () => {
      const zoomed = ["xaxis", "yaxis"].filter((axis) => !this.chart.layout[axis].autorange);
      kept.zoom = Object.fromEntries(zoomed.map((axis) => [axis, this.chart.layout[axis].range]));
    });
  }

  showCall({ pages = [], rows = [], handles = [], lack }) {
    this.handles = new Set(handles);
    const square = ({ handle, state, line, tokens }) => {
      const title = `${handle} ${line} (${tokens} tokens)`;
      return make("a", { id: `square-${handle}`, class: `page ${state}`, href: this.addressOfPage(handle), title });
    };
    const counted = (state) => pages.filter((page) => page.state === state).length;
    const key = ([state, name]) => [make("span", { class: `page ${state}` }), `${counted(state)} ${name}`];
    fill("map", pages.map(square));
    list("legend", Object.entries(STATES).map(key));
    const side = (name, blocks) => make("div", {}, blocks.map((each) => this.block(name, each)));
    const row = ({ sent, seen }) =>
      seen ? make("div", { class: "row changed" }, side("sent", sent), side("seen", seen)) : side("sent", sent);
    fill("rows", lack ?? rows.map(row));
  }

  block(side, { key, label, tokens, text, besides, handle }) {
    const id = `${side}-${key}`;
    const size = make("span", { class: "muted" }, [`${tokens.toLocaleString("en")} tokens`, ...besides].join(", "));
    const opening = make("span", { class: "opening" }, text.slice(0, 200));
    const summary = make("summary", { id: `${id}-line` }, make("b", {}, label), size, handle ? this.link(handle) : [], opening);
    const isOurs = side === "seen" && label === "result" && !handle && text !== "";
    const open = kept.open[id] ?? (isOurs && tokens <= OPEN_TOKENS);
    return make("details", { id, open }, summary, make("pre", {}, this.withLinks(text)));
  }

  showPage(part) {
    const { title, about, label, result, media, lack, ...page } = part.content;
    part.isNew = false;
    if (!part.which) {
      fill("page-text");
      return $("page").close();
    }
    const picture = (src) => (src ? make("img", { src, alt: "An image in the result" }) : make("p", {}, "[An attachment]"));
    const section = (name, text) => [make("h2", {}, name), make("pre", {}, this.withLinks(text))];
    const heading = [make("h1", { id: "page-title" }, title ?? "No such page"), make("p", { class: "muted" }, lack ?? about)];
    fill("page-text", heading, lack ? [] : [section("Call", page.arguments), section(label, result), media.map(picture)]);
    if (!$("page").open) $("page").showModal();
    if (this.opened !== part.which) $("page").scrollTop = 0;
    this.opened = part.which;
  }

  // The text in pieces, with a link for each handle.
  withLinks(text) {
    const pieces = [""];
    text.split(HANDLE).forEach((piece, index) => {
      if (index % 2 && (this.handles.has(piece) || piece.includes("@"))) pieces.push(this.link(piece), "");
      else pieces[pieces.length - 1] += piece;
    });
    return pieces;
  }

  link(name) {
    const [page, id] = name.split("@");
    return make("a", { class: "handle", href: id ? addressOf({ id, page }) : this.addressOfPage(page) }, name);
  }

  addressOfPage(page) {
    return addressOf({ id: this.id, call: this.parts.call.which, page });
  }

  unmount() {
    this.events.abort();
    if (this.charted) ctxpager.erase(this.chart);
  }
}
