// Puts fresh HTML in place of a panel's, and keeps what the user is in the middle of.

import { discard, draw } from "./plots.js";
import { FIELDS, isChanged } from "./values.js";

const PLACES = `${FIELDS}, a, button, .scroll`; // that can have the focus

function keyOf(element) {
  const row = element.closest("[data-item]")?.dataset.item;
  return [element.form?.id, row, element.name || element.id || element.textContent].join("\n");
}

/** False if it would lose something typed: the field is gone, or is being typed in right now. */
export async function swap(panel, html) {
  const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
  const fresh = new Map([...content.querySelectorAll(PLACES)].map((element) => [keyOf(element), element]));
  const typed = [...panel.querySelectorAll(FIELDS)].filter(isChanged);
  const focused = panel.contains(document.activeElement) && document.activeElement;
  if (panel.querySelector("form[inert]") || typed.some((field) => field === focused || !fresh.has(keyOf(field)))) return false;

  const focusKey = focused && keyOf(focused);
  const scrolls = [...panel.querySelectorAll(".scroll")].map((box) => [keyOf(box), box.scrollLeft, box.scrollTop]);
  typed.forEach((field) => fresh.get(keyOf(field)).replaceWith(field));
  for (const element of content.querySelectorAll("[data-keep]")) {
    const old = document.getElementById(element.id);
    if (!old) continue;
    Object.assign(old.dataset, element.dataset);
    element.replaceWith(old);
  }
  panel.querySelectorAll(".plot").forEach(discard);
  panel.replaceChildren(content);
  scrolls.forEach(([key, left, top]) => fresh.get(key)?.scrollTo(left, top));
  if (focused) (fresh.get(focusKey) ?? panel.querySelector("input, button") ?? document.querySelector("[data-next]"))?.focus({ preventScroll: true });
  showTimes();
  for (const plot of panel.querySelectorAll(".plot")) await draw(plot);
  return true;
}

const UNITS = { day: 86400, hour: 3600, minute: 60 };
const relative = new Intl.RelativeTimeFormat("en");

export function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const seconds = (Date.now() - moment) / 1000;
    const unit = Object.keys(UNITS).find((each) => seconds >= UNITS[each]);
    const text = unit ? relative.format(-Math.floor(seconds / UNITS[unit]), unit) : "just now";
    if (time.textContent !== text) Object.assign(time, { textContent: text, title: moment.toLocaleString() });
  }
}
