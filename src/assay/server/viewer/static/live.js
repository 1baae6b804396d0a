// Pages come from the server, escaped. This only swaps their parts.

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

document.addEventListener("toggle", async ({ target }) => {
  const empty = () => !target.querySelector(":scope > .body");
  if (!target.open || !target.dataset.from || !empty()) return;
  const body = (await read(target.dataset.from)).querySelector(".body");
  if (body && empty()) target.append(body);
}, true);

if ("live" in document.body.dataset) setTimeout(follow, 500);
