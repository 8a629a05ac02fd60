// Loads a page's panels, and again whenever their study or the controls change.

import { plotly } from "./plots.js";
import { showTimes, swap } from "./swap.js";

const PAUSE = 1500; // milliseconds between two looks, at least
const REST = 4; // times what the last look took, so that a busy study costs its server little
export const OUTDATED = "The study was changed or deleted. Load the page again.";
const study = document.getElementById("study")?.dataset;
const list = document.getElementById("studies");
const controls = document.getElementById("controls");
const slider = controls?.elements.results;
const connection = document.getElementById("connection");
let stamps = new Map();

/** An address without the user name and password that the page's own may hold, which fetch refuses. */
export const address = (path) => new URL(path, location.origin);

export async function problemOf(response) {
  const problem = await response.json().catch(() => ({}));
  return problem.detail ?? `the server answered with ${response.status}`;
}

async function get(url) {
  const response = await fetch(address(url));
  if (!response.ok) throw Object.assign(new Error(await problemOf(response)), { status: response.status });
  return response;
}

function urlOf(panel) {
  const url = address(panel.dataset.panel);
  for (const [name, value] of new URLSearchParams(location.search)) {
    if (panel.dataset.takes.split(" ").includes(name)) url.searchParams.set(name, value);
  }
  return url.href;
}

function isNear(panel) {
  const box = panel.getBoundingClientRect();
  return !panel.closest("[data-lazy]") || (box.top < 2 * innerHeight && box.bottom > -innerHeight);
}

/** One request at a time for each panel. A slider that moves on meanwhile gets only its last place. */
function load(panel) {
  const wanted = () => stamps.get(panel.dataset.study) + urlOf(panel);
  async function catchUp() {
    while (panel.shown !== wanted() && stamps.has(panel.dataset.study) && isNear(panel)) {
      const state = wanted();
      try {
        const html = await (await get(urlOf(panel))).text();
        if (html !== panel.html && !(await swap(panel, html))) return;
        panel.html = html;
      } catch (error) {
        if (!(error.status < 500)) throw error; // the next look tries again
        panel.replaceChildren(Object.assign(document.createElement("p"), { className: "note sentence", textContent: error.message }));
        panel.html = null;
      }
      panel.shown = state;
      followResults(panel);
    }
    if (panel.shown) panel.ariaBusy = false;
  }
  return (panel.loading ??= catchUp().finally(() => (panel.loading = null)));
}

function loadAll() {
  return Promise.all([...document.querySelectorAll(".panel")].map(load));
}

async function followList(before) {
  const changed = before ? [...stamps.keys()].some((name) => !before.has(name)) : false;
  if (!changed && stamps.size === Number(list.dataset.count)) return;
  const page = new DOMParser().parseFromString(await (await get(location.search)).text(), "text/html");
  await swap(list, page.getElementById("studies").innerHTML);
  list.dataset.count = stamps.size;
}

function report(state, text) {
  if (connection.textContent !== text) Object.assign(connection, { className: state, textContent: text });
}

/** Reads the stamps anew. False if the study is no longer defined as this page shows it. */
export async function isCurrent() {
  const query = new URLSearchParams(study ? { study: study.study } : {});
  stamps = new Map(Object.entries(await (await get(`/dashboard?${query}`)).json()));
  if (!study || stamps.get(study.study)?.includes(study.version)) return true;
  stamps.clear();
  return false;
}

export async function refresh() {
  try {
    const before = stamps.size && stamps;
    if (!(await isCurrent())) return report("stale", OUTDATED);
    if (list) await followList(before);
    await loadAll();
    report("live", "Live");
  } catch (error) {
    report("stale", error.status ? `Not live: ${error.message}` : "The server is away");
  }
}

async function keepLooking() {
  for (let looks = 0; ; looks++) {
    const began = performance.now();
    if (!document.hidden || !looks) await refresh();
    showTimes();
    const rest = looks && REST * (performance.now() - began);
    await new Promise((wake) => setTimeout(wake, Math.max(PAUSE, Math.min(rest, 20 * PAUSE))));
  }
}

function followResults(panel) {
  const total = panel.querySelector("[data-results]")?.dataset.results;
  if (!total) return;
  const atTheEnd = slider.value === slider.max;
  slider.max = total;
  if (atTheEnd) slider.value = total;
  nameStep();
}

function nameStep() {
  const [step, total] = [slider.value, slider.max].map((count) => Number(count).toLocaleString("en"));
  controls.querySelector("output").value = step === total ? `now, after result ${total}` : `after result ${step} of ${total}`;
}

function followControls() {
  const chosen = new URLSearchParams([...new FormData(controls)].filter(([, value]) => value));
  if (slider.value === slider.max) chosen.delete("results");
  history.replaceState(null, "", address(`${location.pathname}?${chosen}`));
  nameStep();
  loadAll().catch(refresh);
}

if (controls) {
  nameStep();
  addEventListener("input", followControls);
}
if (document.querySelector('[data-panel$="/results"], [data-panel$="/slices"]')) plotly(); // beside the first fit
if (list) addEventListener("scroll", () => loadAll().catch(() => {}), { passive: true });
if (study || list) keepLooking();
