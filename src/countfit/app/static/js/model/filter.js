// The subsample: conditions that are picked from menus, and the text that they make, which can be edited.

import { button, field, same, select } from "../controls.js";
import { h } from "../dom.js";
import { save, store } from "../store.js";
import { columnNamed, edit, otherColumns, usableColumns } from "./editing.js";

const EQUALITIES = [
  ["==", "is"],
  ["!=", "is not"],
];
const ORDERS = [
  [">=", "is at least"],
  [">", "is above"],
  ["<=", "is at most"],
  ["<", "is below"],
];

export function filterControls(form) {
  const rows = h(
    "div",
    form.conditions.map((_, place) => conditionRow(form, place)),
  );
  const typed = ({ target }) => {
    form.options.where = target.value;
    form.conditions = [];
    rows.replaceChildren();
    save();
  };
  const add = () => {
    setConditions(form, [...form.conditions, newCondition(otherColumns()[0] ?? usableColumns()[0])]);
    document.getElementById(`condition-${form.conditions.length - 1}`).focus();
  };
  const text = h("input.code", {
    value: form.options.where ?? "",
    placeholder: "All rows",
    spellcheck: "false",
    autocomplete: "off",
    oninput: typed,
  });
  // Menus cannot stand for whatever was typed, and must not overwrite it.
  const isTyped = () => form.options.where && !form.conditions.length;
  const adder = button("Add a condition", add, { id: "add-condition", hidden: Boolean(isTyped()) });
  text.addEventListener("input", () => (adder.hidden = Boolean(isTyped())));
  return h(
    "div.filter",
    field(
      "where",
      "Filter",
      text,
      "Fit only some rows. Add conditions, or type them: age >= 18 and region == 'north'.",
    ),
    rows,
    adder,
  );
}

const isOrdered = (column) => column.kind === "number" || column.kind === "date";

function newCondition(column) {
  const value = isOrdered(column) || !column.levels ? "" : column.levels[0];
  return { name: column.name, spelled: column.spelled, operator: isOrdered(column) ? ">=" : "==", value };
}

/** One without its value is left unfinished, so that Run points to it and does not pass over it. */
function textOf({ name, spelled, operator, value }) {
  const { kind, numericLevels } = columnNamed(name) ?? {};
  const isBare = kind === "number" || numericLevels || value === "";
  const literal = kind === "boolean" ? value.toUpperCase() : isBare ? value : `'${value.replace(/['\\]/g, "\\$&")}'`;
  return `${spelled} ${operator} ${literal}`;
}

const whereOf = (conditions) => conditions.map(textOf).join(" and ");

function setConditions(form, conditions) {
  edit({ conditions, options: { ...form.options, where: whereOf(conditions) } });
}

function conditionRow(form, place) {
  const condition = form.conditions[place];
  const column = columnNamed(condition.name) ?? {};
  const replace = (changes) => setConditions(form, form.conditions.with(place, { ...condition, ...changes }));
  const named = (part, end) => ({ id: `condition-${place}${end}`, "aria-label": `${part} of condition ${place + 1}` });
  const typed = ({ target }) => {
    condition.value = target.value;
    document.getElementById("where").value = store.draft.form.options.where = whereOf(form.conditions);
    save();
  };
  const value =
    column.levels && !isOrdered(column)
      ? select(same(column.levels), condition.value, (level) => replace({ value: level }), named("Value", "-value"))
      : h("input", {
          ...named("Value", "-value"),
          type: isOrdered(column) ? column.kind : "text",
          step: "any",
          value: condition.value,
          oninput: typed,
        });
  const remove = () => {
    setConditions(form, form.conditions.toSpliced(place, 1));
    document.getElementById("add-condition").focus();
  };
  return h(
    "div.condition",
    select(
      same(usableColumns().map(({ name }) => name)),
      condition.name,
      (name) => replace(newCondition(columnNamed(name))),
      named("Column", ""),
    ),
    select(
      isOrdered(column) ? [...ORDERS, ...EQUALITIES] : EQUALITIES,
      condition.operator,
      (operator) => replace({ operator }),
      named("Comparison", "-is"),
    ),
    value,
    button("×", remove, { "aria-label": `Remove condition ${place + 1}` }),
  );
}
