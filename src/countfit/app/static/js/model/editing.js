// Changes to the form, and the menus of columns that several of its parts share.

import { same, select } from "../controls.js";
import { redraw, save, store } from "../store.js";
import { formulaOf } from "./form.js";

export const usableColumns = () => store.data.columns.filter((column) => !column.problem);

export const columnNamed = (name) => usableColumns().find((column) => column.name === name);

export function otherColumns() {
  const taken = store.draft.form.outcome?.columns ?? [];
  return usableColumns().filter((column) => !taken.includes(column.name));
}

export const otherNumbers = () =>
  otherColumns().filter((column) => column.kind === "number" || column.kind === "duration");

export function edit(changes) {
  Object.assign(store.draft.form, changes);
  store.fault = null;
  save();
  redraw();
}

export function editTerms(changes) {
  edit({ ...changes, formula: formulaOf({ ...store.draft.form, ...changes }) });
}

const hasDispersion = ["negbin", "negbin1", "genpoisson", "compoisson", "betabinomial"];

/** Options that mean something only beside one choice of another. */
export const DEPENDENT = {
  theta: ["family", ["negbin"]],
  dispersion: ["family", hasDispersion],
  lags: ["cov", ["HAC"]],
  replicates: ["cov", ["bootstrap"]],
  seed: ["cov", ["bootstrap"]],
};

export function setOption(name, value) {
  const options = { ...store.draft.form.options, [name]: value };
  for (const [option, [parent, choices]] of Object.entries(DEPENDENT))
    if (parent === name && !choices.includes(value)) delete options[option];
  edit({ options });
}

export function columnMenu(name, columns) {
  const choices = [["", "None"], ...same(columns.map((column) => column.name))];
  return select(choices, store.draft.form.options[name] ?? "", (value) => setOption(name, value));
}

export function choiceMenu(name, unset, onChange = (value) => setOption(name, value)) {
  const choices = Object.entries(store.fixed.choices[name]);
  return select(
    unset ? [["", unset], ...choices] : choices,
    store.draft.form.options[name] || (unset ? "" : choices[0][0]),
    onChange,
  );
}
