// Keeps the view that the address names on the screen, and up to date.
//
// A view has a `template`. `load` fetches its data, `mount` and `unmount` come once, and `show` brings its elements up to date.
import { Missing } from "./asking.js";
import { Conversation } from "./conversation.js";
import { $ } from "./elements.js";
import { Overview } from "./overview.js";
import { keep, moves, place, recall, restore, steadily, writeAddress } from "./place.js";

const POLL_MS = 2000;
let shown = null; // the view on the screen, with its conversation's id, which is empty for the overview

function leave() {
  if (!shown) return;
  keep(shown.id);
  shown.view.unmount();
  $("main").replaceChildren();
  shown = null;
}

async function show(isMove) {
  const { id } = place;
  if (shown?.id !== id) leave();
  if (!id) $("home").href = location.hash || "#"; // the way back to the list as it is now
  const view = shown?.view ?? (id ? new Conversation(id) : new Overview());
  await view.load({ isMove });
  if (place.id !== id) return;
  $("trouble").textContent = "";
  if (shown) return steadily(() => view.show());
  shown = { id, view };
  recall(id);
  $("main").append($(view.template).content.cloneNode(true));
  view.mount();
  view.show();
  restore();
}

// One refresh at a time, so that a slow answer can't overwrite a later one. Those that wait become one.
let queue = Promise.resolve();
let waiting = null;
function refresh({ isMove }) {
  if (waiting) {
    waiting.isMove &&= isMove;
    return;
  }
  const asked = (waiting = { isMove });
  queue = queue.then(async () => {
    waiting = null;
    try {
      writeAddress();
      await show(asked.isMove);
    } catch (error) {
      if (error instanceof Missing) leave();
      $("trouble").textContent = error.message;
    }
  });
}

history.scrollRestoration = "manual";
moves.addEventListener("move", () => refresh({ isMove: true }));
addEventListener("pagehide", () => shown && keep(shown.id));
document.addEventListener("visibilitychange", () => document.hidden || refresh({ isMove: false }));
setInterval(() => document.hidden || refresh({ isMove: false }), POLL_MS);
refresh({ isMove: false });
