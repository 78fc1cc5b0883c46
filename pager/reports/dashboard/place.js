// The reader's place. What is shown is in the address: `#ID/CALL?page=HANDLE`, or `#?find=…&sort=…&part=…` for the overview.
// The rest is kept for the tab: the scroll, the focus, the open blocks and the zoom. None of that is a conversation's text.
import { $ } from "./elements.js";

// This is the truth, and the address follows it: a browser ignores changes of its address that come too fast.
export let place = parse(location.href);

function parse(address) {
  const [, path, query] = new URL(address).hash.match(/^#?([^?]*)\??(.*)/);
  const [id, call = ""] = path.split("/");
  return { ...Object.fromEntries(new URLSearchParams(query)), id, call };
}

export function addressOf({ id = "", call = "", ...rest }) {
  const query = new URLSearchParams(Object.entries(rest).filter(([, value]) => value)).toString();
  return `#${id}${call ? `/${call}` : ""}${query ? `?${query}` : ""}`;
}

export const moves = new EventTarget();

// Change the place without adding to the browser's history.
export function go(changes) {
  place = { ...place, ...changes };
  writeAddress();
  moves.dispatchEvent(new Event("move"));
}

export function writeAddress() {
  if ((location.hash || "#") !== addressOf(place)) history.replaceState(null, "", addressOf(place));
}

addEventListener("hashchange", ({ newURL }) => {
  place = parse(newURL);
  moves.dispatchEvent(new Event("move"));
});

// What is kept of the view on the screen.
export let kept = {};
const keyOf = (id) => `place ${id}`;
const boxes = () => [...document.querySelectorAll(".scroll, dialog")];

export function recall(id) {
  kept = { open: {}, boxes: {}, ...JSON.parse(sessionStorage.getItem(keyOf(id))) };
}

export function keep(id) {
  const scrolled = Object.fromEntries(boxes().map((box) => [box.id, box.scrollTop]));
  const now = { ...kept, scroll: scrollY, boxes: scrolled, focus: document.activeElement.id };
  sessionStorage.setItem(keyOf(id), JSON.stringify(now));
}

export function restore() {
  if (kept.focus) $(kept.focus)?.focus({ preventScroll: true });
  scrollTo(0, kept.scroll ?? 0);
  for (const box of boxes()) box.scrollTop = kept.boxes[box.id] ?? 0;
}

// Run `change`, and leave the focus where it was, and the section that is being read where it was on the screen.
export function steadily(change) {
  const focused = document.activeElement;
  const focusedId = focused.id;
  const top = (section) => section.getBoundingClientRect().top;
  const begun = [...document.querySelectorAll(".landmark:not([hidden])")].filter((each) => top(each) < innerHeight);
  const read = begun.find((each) => each.contains(focused)) ?? begun.findLast((each) => top(each) < innerHeight / 2);
  const before = read && top(read);
  change();
  if (read && top(read) !== before) scrollBy(0, top(read) - before);
  if (focusedId && document.activeElement.id !== focusedId) $(focusedId)?.focus({ preventScroll: true });
}

// Whether a button or a finger is down, as in a drag of the slider or of the chart's zoom.
export let isPressed = false;
addEventListener("pointerdown", ({ button }) => (isPressed = button === 0), true);
for (const end of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(end, () => (isPressed = false), true);
