// Posts forms to the API, and says what came of it.

import { OUTDATED, address, isCurrent, problemOf, refresh } from "./live.js";
import { FIELDS, bodyOf, isChanged } from "./values.js";

const message = document.getElementById("message");
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
let fading;

function say(text, kind = "done") {
  clearTimeout(fading);
  Object.assign(message, { className: kind, textContent: text });
  if (kind === "done") fading = setTimeout(() => message.replaceChildren(), 6000);
}

const THEN = {
  saved: () => say("Saved."),
  told({ trials }, form) {
    const outcomes = JSON.parse(form.dataset.outcomes);
    const lacking = trials.filter(({ state, values }) => state === "completed" && !outcomes.every((name) => Object.hasOwn(values, name)));
    if (!lacking.length) return THEN.saved();
    say(`Saved, but an outcome is missing in trial ${lacking.map(({ id }) => id).join(", ")}. Add it later, under Trials.`, "notice");
  },
  asked: ({ trials, reason }) =>
    reason ? say(`${trials.length ? `Only ${count(trials.length, "trial")}` : "Nothing to run"}: ${reason}.`, "notice") : say(`Here ${trials.length === 1 ? "is" : "are"} ${count(trials.length, "trial")}.`),
  imported: ({ added, unchanged, blank, extra_columns: extra }) =>
    say(`${count(added, "result")} added, ${unchanged} unchanged, ${blank} blank.${extra.length ? ` Kept but not modelled: ${extra.join(", ")}.` : ""}`, "notice"),
  created: ({ name }) => location.assign(`/dashboard/${encodeURIComponent(name)}/experiments`),
  updated: () => location.assign(document.querySelector(".tabs a").pathname),
};

/** The same request keeps its key until it is answered, so that sending it again doubles nothing. */
function post(form, body) {
  const file = form.querySelector("[type=file]")?.files[0];
  const url = address(form.dataset.post);
  const json = JSON.stringify(body);
  if (form.sent?.json !== json || form.sent.file !== file) {
    form.sent = { json, file, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  }
  if (file) url.search = new URLSearchParams(body);
  const headers = { "Idempotency-Key": form.sent.key, "Content-Type": file ? "application/octet-stream" : "application/json" };
  return fetch(url, { method: "POST", headers, body: file ?? json });
}

async function submit(form, button) {
  const own = bodyOf(form);
  if ("changes" in form.dataset && !Object.keys(own).length) return say("Nothing has been entered or changed.", "notice");
  const focused = document.activeElement;
  form.inert = true;
  try {
    // An update replaces whole fields, so from an old page it would undo another's. One that is sent again has been checked.
    if (form.dataset.then === "updated" && !form.sent && !(await isCurrent())) return say(OUTDATED, "error");
    const response = await post(form, Object.assign(own, ...[form, button].map((part) => JSON.parse(part?.dataset.body ?? "{}"))));
    if (response.status >= 500) throw new Error(await problemOf(response));
    const reply = response.ok ? await response.json() : await problemOf(response);
    form.sent = null;
    if (!response.ok) return say(`Nothing was saved: ${reply}.`, "error");
    if (!("stays" in form.dataset)) form.reset();
    THEN[form.dataset.then](reply, form);
  } finally {
    form.inert = false;
    focused.focus({ preventScroll: true });
  }
  if (!["created", "updated"].includes(form.dataset.then)) await refresh();
}

addEventListener("submit", async (event) => {
  if (!event.target.dataset.post) return;
  event.preventDefault();
  try {
    await submit(event.target, event.submitter);
  } catch (error) {
    if (!error.field) return say(`The server did not confirm it (${error.message}). Send it again: it will count only once.`, "error");
    error.field.setCustomValidity(error.message);
    error.field.reportValidity();
  }
});

addEventListener("input", ({ target }) => {
  target.setCustomValidity("");
  const scope = target.matches("select") && target.closest("[data-item], section");
  for (const part of scope ? scope.querySelectorAll(":scope > [data-if]") : []) {
    part.hidden = !part.dataset.if.split(" ").includes(target.value);
  }
});

addEventListener("click", ({ target }) => {
  if (target === message) message.replaceChildren();
  if (target.matches("[data-remove]")) {
    target.closest("[data-item]").parentElement.querySelector("[data-add]").focus();
    target.closest("[data-item]").remove();
  }
  if (target.matches("[data-add]")) {
    const template = target.previousElementSibling;
    template.before(template.content.cloneNode(true));
    template.previousElementSibling.querySelector("input").focus();
  }
});

function fieldBeside(field, down, right) {
  const row = field.closest("tbody").rows[field.closest("tr").sectionRowIndex + down];
  return row?.cells[field.parentElement.cellIndex + right]?.querySelector("input");
}

// As in a spreadsheet, Enter goes down a column. It does not save a row that is half filled in.
addEventListener("keydown", (event) => {
  if (event.key === "Escape") message.replaceChildren();
  if (event.key !== "Enter" || event.isComposing || !event.target.matches("td > input")) return;
  event.preventDefault();
  (fieldBeside(event.target, 1, 0) ?? event.target.form.querySelector("button")).focus();
});

// A block from a spreadsheet fills the fields below and to the right. One that does not fit is probably misplaced.
addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text/plain").replace(/\r?\n$/, "");
  if (!event.target.matches("td > input") || !/[\t\n]/.test(text)) return;
  event.preventDefault();
  const block = text.split(/\r?\n/).map((line) => line.split("\t"));
  const fills = block.flatMap((line, down) => line.map((value, right) => [fieldBeside(event.target, down, right), value]));
  if (fills.some(([field]) => !field)) {
    return say(`Nothing was pasted: a block of ${count(block.length, "row")} and ${count(block[0].length, "column")} does not fit from here.`, "error");
  }
  for (const [field, value] of fills) Object.assign(field, { value }).setCustomValidity("");
});

addEventListener("beforeunload", (event) => {
  const forms = [...document.querySelectorAll("form[data-post]:not([data-stays])")];
  if (forms.some((form) => [...form.querySelectorAll(FIELDS)].some(isChanged))) event.preventDefault();
});
