// Reads a form as the JSON that the API takes. A field's name is its path there.

export const FIELDS = "input[name], select[name], textarea[name]";

const NUMBER = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i;
const EITHER = /^[-+]?[1-9]\d{0,2},\d{3}$/;
const plain = (text) => text.normalize("NFKC").replace("−", "-");

// Not <input type="number">: where the browser expects a point, it reads 68,4 as 684.
function number(typed) {
  const text = plain(typed);
  if (EITHER.test(text)) throw new Error(`Write ${text.replace(",", "")} or ${text.replace(",", ".")}: a comma here could mean either.`);
  const value = Number(text.replace(",", "."));
  if (!NUMBER.test(text) || !Number.isFinite(value)) throw new Error("Write a number such as 68.4, without a unit or separators of thousands.");
  return value;
}

// A bare comma stays, as in 1,4-dioxane or 0,5.
const split = (text) => text.split(/,\s|[;，、；]/).map((item) => item.trim()).filter(Boolean);

function items(text) {
  const found = split(text);
  if (found.length < 2) throw new Error("List at least two, with a comma and a space between them.");
  return found;
}

const isNumber = (text) => NUMBER.test(plain(text)) && !/^0\d/.test(text); // 007 is a code

const KINDS = {
  text: (text) => text,
  number,
  json: JSON.parse,
  value: (text) => (String(Number(text)) === text ? Number(text) : text),
  values: (text) => (items(text).every(isNumber) ? items(text).map(number) : items(text)),
  names: (text) => Object.fromEntries(items(text).map((name) => [name, 1])),
};

export function isChanged(field) {
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  if (!field.options) return field.value !== field.defaultValue;
  return field.selectedIndex !== Math.max([...field.options].findIndex((option) => option.defaultSelected), 0);
}

/** Null if it is empty. A field with [data-adds] gives items for a list that it shares with others. */
function valueOf(field) {
  const adds = "adds" in field.dataset;
  if (field.type === "checkbox") return adds ? (field.checked ? [JSON.parse(field.value)] : []) : field.checked;
  const text = field.value.trim();
  const read = KINDS[field.dataset.kind ?? "text"];
  try {
    if (adds) return split(text).map(read);
    return text ? read(text) : field.name === '["note"]' && isChanged(field) ? "" : null;
  } catch (error) {
    throw Object.assign(error, { field });
  }
}

function put(target, [step, ...rest], value) {
  if (step === undefined) return Object.assign(target, value);
  if (rest.length) put((target[step] ??= Object.create(null)), rest, value); // a name may be "constructor"
  else target[step] = Array.isArray(value) ? [...(target[step] ?? []), ...value] : value;
}

/**
 * Each [data-item] with something in it becomes an item of its [data-list].
 * A form with [data-changes] sends only what was changed, so it never undoes another's work.
 */
export function bodyOf(form) {
  const body = {};
  const rows = new Map();
  const changesOnly = "changes" in form.dataset;
  const fields = [...form.querySelectorAll(FIELDS)].filter((field) => !field.closest("[hidden]"));
  const isWhole = (field) => field.closest("[data-whole]"); // in a list that is replaced as one
  const wholeChanged = fields.filter(isWhole).some(isChanged);
  for (const field of fields) {
    const row = field.closest("[data-item]");
    const value = valueOf(field);
    const wanted = isWhole(field)
      ? wholeChanged
      : changesOnly
        ? isChanged(field) && (value !== null || field.defaultValue)
        : value !== null && (!row || [...row.querySelectorAll(FIELDS)].some(isChanged));
    if (!wanted) continue;
    if (row && !rows.has(row)) {
      rows.set(row, JSON.parse(row.dataset.item));
      (body[row.dataset.list] ??= []).push(rows.get(row));
    }
    put(row ? rows.get(row) : body, JSON.parse(field.name), value);
  }
  return body;
}
