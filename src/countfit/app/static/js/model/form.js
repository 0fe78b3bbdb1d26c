// The model being built, as plain data. A term is its text and the columns that it reads, as the server gives it.

export const termOf = (...columns) => ({
  text: columns.map((column) => column.spelled).join(":"),
  columns: columns.map((column) => column.name),
});

export const randomTermOf = (column) => ({ text: `(1 | ${column.spelled})`, columns: [column.name], groups: [column.name] });

export const isRandom = (term) => Boolean(term.groups);

export const uses = (terms, name) =>
  terms.some((term) => !term.removes && !isRandom(term) && term.columns.includes(name));

export const has = (terms, term) => terms.some((each) => each.text === term.text);

export function formulaOf({ outcome, terms, zero }) {
  const side = (each) =>
    each.map((term, place) => (place && !term.removes ? `+ ${term.text}` : term.text)).join(" ") || "1";
  return outcome ? `${outcome.text} ~ ${side(terms)}${zero ? ` | ${side(zero)}` : ""}` : "";
}

/** The form for this table: the one so far if its outcome is still there, and otherwise a new one. */
export function formFor(data, before) {
  const named = (name) => data.columns.find((column) => column.name === name);
  if (before?.outcome?.columns.every(named)) {
    // A reference would turn a column back into categories after the user has made it numbers.
    const isCategory = ([name]) =>
      named(name) && (named(name).kind !== "number" || before.options.categorical?.includes(name));
    before.options.reference = Object.fromEntries(Object.entries(before.options.reference ?? {}).filter(isCategory));
    return before;
  }
  const likeliest = named(data.likely[0]);
  const form = { outcome: likeliest ? termOf(likeliest) : null, terms: [], zero: null, options: {}, conditions: [] };
  return { ...form, formula: formulaOf(form) };
}

export function formOf({ outcome, terms, zero, formula, options }, before) {
  const conditions = (before.options.where ?? "").trim() === (options.where ?? "") ? before.conditions : [];
  return structuredClone({ outcome, terms, zero, formula, options, conditions });
}

/** The options to run with: without those on columns that have left the formula. */
export function optionsOf({ terms, zero, options }) {
  const all = [...terms, ...(zero ?? [])];
  const isUsed = (name) => uses(all, name) || all.some((term) => term.dot);
  return {
    ...options,
    where: options.where?.trim(),
    reference: Object.fromEntries(Object.entries(options.reference ?? {}).filter(([name]) => isUsed(name))),
    categorical: options.categorical?.filter(isUsed),
  };
}
