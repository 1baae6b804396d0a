// The review desk. Each key presses a button, and the server makes the page of the next row.

import { at, post } from "./forms.js";

const desk = () => document.getElementById("desk");
const said = document.getElementById("said");

// The rows that this tab has given a verdict on, the latest last.
const stored = `verdicts ${desk().dataset.rows} ${desk().dataset.queue}`;
const done = JSON.parse(sessionStorage.getItem(stored) ?? "[]");

async function show(address) {
  const response = await fetch(at(address));
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(page.querySelector("main")?.textContent ?? response.statusText);
  desk().replaceWith(page.getElementById("desk"));
  history.replaceState(null, "", address);
  desk().focus({ preventScroll: true });
  scrollTo(0, 0);
}

async function judge(verdict) {
  const { rows, row, digest, queue, here } = desk().dataset;
  const { correct, right, labelledAt } = await post(`${rows}${row}/verdict`, { ...verdict, digest, queue });
  if (queue) done.push({ row, digest, labelledAt });
  await show(queue ? `${here}&after=${row}` : rows + row);
  const answer = right && !correct ? `. The right answer: ${right.slice(0, 100)}` : ".";
  return `Row ${row} is marked ${correct ? "right" : "wrong"}${answer}`;
}

async function undo() {
  const { rows, queue, here } = desk().dataset;
  const latest = queue ? done.pop() : desk().dataset;
  if (!latest) return "There is nothing to undo.";
  const { row, digest, labelledAt } = latest;
  await post(`${rows}${row}/verdict`, { action: "undo", digest, labelled_at: Number(labelledAt) });
  await show(queue ? `${here}&row=${row}` : rows + row);
  return `The verdict on row ${row} is undone.`;
}

async function skip() {
  const { row, here } = desk().dataset;
  await show(`${here}&after=${row}`);
  return `Row ${row} is skipped.`;
}

async function act(work) {
  if (said.ariaBusy) return;
  said.ariaBusy = "true";
  try {
    said.textContent = await work();
    said.className = "";
  } catch (error) {
    said.textContent = error.message;
    said.className = "bad";
  } finally {
    sessionStorage.setItem(stored, JSON.stringify(done.slice(-1000)));
    said.ariaBusy = null;
  }
}

const boxes = () => [...desk().querySelectorAll("#correction :is(textarea, select, [role=combobox])")];
const options = () => [...desk().querySelectorAll("[role=option]:not([hidden])")];
const chosen = () => desk().querySelector("[aria-selected=true]");
const isUntouched = (box) => (box.options ? box.selectedOptions[0].defaultSelected : box.value === box.defaultValue);

function choose(option) {
  chosen()?.removeAttribute("aria-selected");
  option?.setAttribute("aria-selected", "true");
  option?.scrollIntoView({ block: "nearest" });
  boxes()[0].setAttribute("aria-activedescendant", option?.id ?? "");
}

// Shows the labels that have every typed word, and chooses the one that is typed out, or the first.
function narrow(box) {
  const plain = (text) => text.toLowerCase().replace(/[\s_-]+/g, " ").trim();
  const typed = plain(box.value);
  for (const each of desk().querySelectorAll("[role=option]")) {
    each.hidden = !typed.split(" ").every((word) => plain(each.textContent).includes(word));
  }
  document.getElementById("labels").hidden = false;
  box.ariaExpanded = "true";
  const named = options().filter((each) => plain(each.dataset.label) === typed);
  const exact = named.find((each) => each.dataset.label === box.value) ?? named[0];
  choose(typed ? exact ?? options()[0] : null);
}

document.addEventListener("input", ({ target }) => target.role === "combobox" && narrow(target));
document.addEventListener("focusin", ({ target }) => target.role === "combobox" && narrow(target));

document.addEventListener("click", ({ target }) => {
  const option = target.closest("[role=option]");
  if (option) return act(() => judge({ action: "answer", answer: option.dataset.label }));
  const button = target.closest("button[data-action]");
  const action = button?.dataset.action;
  if (action === "edit") {
    boxes()[0].focus();
    boxes()[0].select?.();
  } else if (action === "accept" && desk().querySelector(".fields") && !boxes().every(isUntouched)) {
    said.textContent = "You have changed a field. Press Enter to save the fields as they are now.";
  } else if (action) {
    act({ undo, skip }[action] ?? (() => judge({ action, answer: button.value })));
  }
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  event.preventDefault();
  const answer = chosen()?.dataset.label ?? form.answer.value;
  const typed = boxes().filter((box) => box.dataset.field).map((box) => [box.dataset.field, box.value]);
  const fields = typed.length ? Object.fromEntries(typed) : undefined;
  if (fields || answer.trim()) act(() => judge({ action: "answer", answer, fields }));
});

// After a key that came before its row, or that means nothing here, more of a word is likely to
// follow. Its letters must not become verdicts, so keys count again only after a pause.
const PAUSE_MS = 800;
let deafUntil = 0;

function ignore(event) {
  event.preventDefault();
  deafUntil = performance.now() + PAUSE_MS;
  document.getElementById("ignored").hidden = false;
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.matches("input, textarea, select")) {
    const step = target.role === "combobox" && { ArrowDown: 1, ArrowUp: -1 }[key];
    if (key === "Escape") desk().focus({ preventScroll: true });
    if (!step) return;
    event.preventDefault();
    return choose(options()[options().indexOf(chosen()) + step] ?? chosen());
  }
  if (key === "Enter" && target.matches("a, button, summary")) return;
  const name = { Enter: "a", "/": "e" }[key] ?? key.toLowerCase();
  const keyed = [...desk().querySelectorAll("[data-key]")].find((each) => each.dataset.key === name);
  const button = (key === "Enter" && desk().querySelector(".fields button")) || keyed;
  const isTyped = key.length === 1 || key === "Enter";
  const isEarly = said.ariaBusy || performance.now() < deafUntil;
  if (!isTyped || (key === " " && !isEarly)) return;
  if (isEarly || !button || event.repeat) return ignore(event);
  event.preventDefault();
  document.getElementById("ignored").hidden = true;
  button.click();
});
