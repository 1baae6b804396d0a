// Sends the forms.

const at = (path) => new URL(path, location.origin); // without a key that was typed into the address

export async function send(form, path, body) {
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

export const filledIn = (form) => Object.fromEntries([...new FormData(form)].filter(([, v]) => v.trim()));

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
