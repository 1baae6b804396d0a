// Pages come from the server, escaped. This only swaps their parts, and sends the two forms.

const parsed = (html) => new DOMParser().parseFromString(html, "text/html");
const at = (path) => new URL(path, location.origin); // without a key that was typed into the address

async function read(path) {
  return parsed(await (await fetch(at(path))).text());
}

// Each section as the server last made it, before anything was opened or typed.
const served = new Map([...document.querySelectorAll("section")].map((s) => [s.id, s.innerHTML]));

function swap(section) {
  const shown = document.getElementById(section.id);
  if (!shown || served.get(section.id) === section.innerHTML) return;
  served.set(section.id, section.innerHTML);
  for (const fresh of section.querySelectorAll("details[id]")) {
    const old = document.getElementById(fresh.id);
    if (!old) continue;
    fresh.open = old.open;
    const body = old.querySelector(":scope > .body");
    if (body && old.dataset.state === fresh.dataset.state) fresh.append(body);
  }
  shown.replaceWith(section);
}

async function follow() {
  const began = performance.now();
  let live = true;
  try {
    if (!document.hidden && getSelection().isCollapsed) {
      const page = await read(location.pathname + location.search);
      page.querySelectorAll("section").forEach(swap);
      live = "live" in page.body.dataset;
    }
    document.getElementById("away").hidden = true;
  } catch {
    document.getElementById("away").hidden = false;
  }
  if (live) setTimeout(follow, Math.max(1000, 5 * (performance.now() - began)));
}

async function send(form, path, body) {
  const output = form.querySelector("output");
  output.className = output.textContent = "";
  form.inert = true;
  try {
    const headers = { "content-type": "application/json" };
    const response = await fetch(at(path), { method: "POST", headers, body: JSON.stringify(body) });
    const reply = await response.json();
    if (!response.ok) throw new Error(reply.error.message);
    return reply;
  } catch (error) {
    output.className = "bad";
    output.textContent = error.message;
  } finally {
    form.inert = false;
  }
}

const filledIn = (form) => Object.fromEntries([...new FormData(form)].filter(([, v]) => v.trim()));

async function mark(form, correct) {
  const said = { ...filledIn(form), run_id: form.dataset.run, correct };
  const learned = await send(form, "/v1/feedback", said);
  if (!learned) return;
  const lesson = learned.lesson ? ", with a lesson" : "";
  form.querySelector("output").textContent = `Recorded as ${correct ? "right" : "wrong"}${lesson}.`;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.id !== "ask" && !form.dataset.run) return;
  event.preventDefault();
  if (form.dataset.run) return mark(form, false);
  const started = await send(form, "/ask", filledIn(form));
  if (started) location.assign(`/runs/${started.run_id}`);
});

document.addEventListener("click", ({ target }) => {
  if (target.matches(".feedback button[value=true]")) mark(target.form, true);
});

document.addEventListener("toggle", async ({ target }) => {
  const empty = () => !target.querySelector(":scope > .body");
  if (!target.open || !target.dataset.from || !empty()) return;
  const body = (await read(target.dataset.from)).querySelector(".body");
  if (body && empty()) target.append(body);
}, true);

if ("live" in document.body.dataset) setTimeout(follow, 500);
