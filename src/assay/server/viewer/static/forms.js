// Sends the forms: a question, and a verdict on an answer.

export const at = (path) => new URL(path, location.origin); // without a key that was typed into the address

export async function post(path, body) {
  const headers = { "content-type": "application/json" };
  const response = await fetch(at(path), { method: "POST", headers, body: JSON.stringify(body) });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error.message);
  return reply;
}

// Gives nothing if it failed, and then the form's <output> says why.
export async function send(form, path, body) {
  if (form.ariaBusy) return;
  const output = form.querySelector("output");
  output.className = output.textContent = "";
  form.ariaBusy = "true";
  try {
    return await post(path, body);
  } catch (error) {
    output.className = "bad";
    output.textContent = error.message;
  } finally {
    form.ariaBusy = null;
  }
}

const filledIn = (form) => Object.fromEntries([...new FormData(form)].filter(([, v]) => v.trim()));

async function mark(form, correct) {
  const said = { ...filledIn(form), correct };
  if (correct === undefined && !said.answer) return;
  if (correct && form.answer.value === form.answer.defaultValue) delete said.answer; // the earlier verdict's
  const kept = await send(form, form.dataset.verdict, said);
  if (!kept) return;
  form.answer.value = form.answer.defaultValue = kept.answer ?? "";
  for (const each of form.querySelectorAll("button")) each.ariaPressed = String(each.value === String(kept.correct));
  form.querySelector("output").textContent = kept.said;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.id !== "ask" && !form.dataset.verdict) return;
  event.preventDefault();
  if (form.dataset.verdict) return mark(form);
  const started = await send(form, "/ask", filledIn(form));
  if (started) location.assign(`/runs/${started.run_id}`);
});

document.addEventListener("click", ({ target }) => {
  if (target.matches(".feedback button")) mark(target.form, target.value === "true");
});

// An answer can have several lines, so it is typed in a <textarea>. Shift+Enter starts a line.
document.addEventListener("keydown", (event) => {
  const { key, target, shiftKey, isComposing, repeat } = event;
  if (key !== "Enter" || shiftKey || isComposing || !target.matches(":is(.feedback, #correction) :is(textarea, select)")) return;
  event.preventDefault();
  if (!repeat) target.form.requestSubmit();
});
