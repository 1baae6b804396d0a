// Keeps a page true. Pages come from the server, escaped, and this only updates their sections.
//
// A body with `data-live` is read again every second. One with `data-watch` is read again when that
// address gives another text than its `data-version`.

import { at, send } from "./forms.js";
import { patch, remember } from "./patch.js";

const LIVE_MS = 1000;
const WATCH_MS = 2000;
const PATIENCE_MS = 30_000;

const state = document.body.dataset;
const main = document.querySelector("main");

async function get(path) {
  const response = await fetch(at(path), { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok && response.status !== 404) throw new Error(response.statusText);
  return response;
}

const parsed = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
const sectionsOf = (root) => [...root.querySelectorAll("section[id]")];
const namesOf = (root) => sectionsOf(root).map((each) => each.id).join();

let latest = 0;

export async function refresh() {
  const turn = ++latest;
  const response = await get(location.pathname + location.search);
  const page = await parsed(response);
  if (turn !== latest) return;
  const fresh = page.querySelector("main");
  if (namesOf(fresh) !== namesOf(main)) patch(main, fresh);
  else for (const section of sectionsOf(fresh)) patch(document.getElementById(section.id), section);
  document.title = page.title;
  // A deleted run is still watched, since a job that is run again has the same id.
  if (state.watch) {
    state.version = page.body.dataset.version ?? "";
    document.body.toggleAttribute("data-live", "live" in page.body.dataset);
  } else if (response.ok && !("live" in page.body.dataset)) delete state.live;
  main.querySelectorAll("details[open][data-from]").forEach(loadBody);
}

async function isStale() {
  return "live" in state || (await (await get(state.watch)).text()) !== state.version;
}

let timer;

async function follow() {
  const began = performance.now();
  timer = null;
  if (!document.hidden) {
    let away = false;
    try {
      if (await isStale()) await refresh();
    } catch {
      away = true;
    }
    document.getElementById("away").hidden = !away;
    document.body.toggleAttribute("data-away", away);
  }
  const took = performance.now() - began;
  const wait = Math.max("live" in state ? LIVE_MS : WATCH_MS, Math.min(5 * took, PATIENCE_MS));
  if ("live" in state || state.watch) timer = setTimeout(follow, wait);
}

const loaded = new WeakMap(); // the state in which each step's body was asked for

async function loadBody(step) {
  const wanted = step.dataset.state;
  if (loaded.get(step) === wanted) return;
  loaded.set(step, wanted);
  const body = await get(step.dataset.from).then(parsed).then((page) => page.querySelector(".body"), () => null);
  if (loaded.get(step) !== wanted) return;
  if (!body) return loaded.delete(step);
  // The wrapper is the page's own, so an update of the step leaves it alone.
  const holder = step.querySelector(":scope > .loaded") ?? step.appendChild(document.createElement("div"));
  holder.className = "loaded";
  if (!holder.firstChild) holder.append(body.cloneNode(true));
  else patch(holder.firstChild, body);
}

function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target?.matches("details")) return;
  for (let each = target; each; each = each.parentElement.closest("details")) each.open = true;
  target.scrollIntoView({ block: "center" });
}

remember(main);
document.addEventListener("toggle", ({ target }) => target.open && target.dataset.from && loadBody(target), true);
document.addEventListener("visibilitychange", () => {
  if (document.hidden || !timer) return;
  clearTimeout(timer);
  follow();
});
addEventListener("hashchange", openTarget);
openTarget();

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.resume) return;
  event.preventDefault();
  if (await send(form, form.dataset.resume, { in_doubt: event.submitter.value })) await refresh();
});

if ("live" in state || state.watch) timer = setTimeout(follow, LIVE_MS / 2);
