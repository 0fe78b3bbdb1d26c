// Predictors, their reference categories and their interactions.

import { faultOf, removable, same, select, tick } from "../controls.js";
import { KINDS } from "../data/columns.js";
import { card, h } from "../dom.js";
import { editTerms, otherColumns, setOption } from "./editing.js";
import { has, isRandom, randomTermOf, termOf, uses } from "./form.js";

const SEARCH_FROM = 13;
const MOST_PAIRED = 20;
let sought = "";

export function predictorsCard(form) {
  const columns = otherColumns();
  const chosen = columns.filter((column) => uses(form.terms, column.name));
  const couples =
    chosen.length > MOST_PAIRED
      ? []
      : chosen.flatMap((first, place) => chosen.slice(place + 1).map((second) => [first, second]));
  const offered = [...columns.map((column) => termOf(column)), ...couples.flatMap(bothWays)];
  const random = form.terms.find((term) => has(columns.map(randomTermOf), term));
  const written = form.terms.filter((term) => !has(offered, term) && term !== random);
  const list = h(
    "ul.predictors.scrolls",
    { id: "predictors" },
    columns.map((column, place) => predictor(form, column, place)),
  );
  const remove = (term) => editTerms({ terms: form.terms.filter((each) => each !== term) });
  return card(
    "What might explain it?",
    h(
      "fieldset",
      h("legend", "Predictors"),
      columns.length >= SEARCH_FROM && search(list, columns),
      list,
      faultOf("predictors"),
    ),
    couples.length > 0 &&
      h(
        "fieldset",
        h("legend", "Interactions"),
        h("p.hint", "Tick a pair if the effect of one may depend on the other."),
        h(
          "div.pills.scrolls",
          { id: "interactions" },
          couples.map((couple, place) => interaction(form, couple, place)),
        ),
      ),
    written.length > 0 &&
      h(
        "fieldset",
        h("legend", "Other terms of the formula"),
        h(
          "ul.pills",
          written.map((term) => removable(term.text, () => remove(term))),
        ),
      ),
  );
}

function search(list, columns) {
  const narrow = (text) => {
    sought = text;
    columns.forEach(
      ({ name }, place) => (list.children[place].hidden = !name.toLowerCase().includes(text.toLowerCase())),
    );
  };
  narrow(sought);
  const label = "Find a column";
  return h("input", {
    id: "find",
    type: "search",
    placeholder: label,
    "aria-label": label,
    value: sought,
    oninput: (event) => narrow(event.target.value),
  });
}

function predictor(form, column, place) {
  const { name, levels, kind } = column;
  const isChosen = uses(form.terms, name);
  const isCategory = kind !== "number" || form.options.categorical?.includes(name);
  const toggle = (isOn) =>
    editTerms({
      terms: isOn
        ? [...form.terms, termOf(column)]
        : form.terms.filter((term) => isRandom(term) || !term.columns.includes(name)),
    });
  const detail =
    isChosen && isCategory && levels?.length ? reference(form, column, place) : h("span.hint", KINDS[kind]);
  return h("li", tick(`predictor-${place}`, name, isChosen, toggle), detail);
}

function reference(form, { name, levels }, place) {
  const others = Object.entries(form.options.reference ?? {}).filter(([column]) => column !== name);
  const [, level = levels[0]] = Object.entries(form.options.reference ?? {}).find(([column]) => column === name) ?? [];
  const choose = (value) =>
    setOption("reference", Object.fromEntries(value === levels[0] ? others : [...others, [name, value]]));
  return h(
    "label.reference",
    h("span.hint", "Reference"),
    select(same(levels), level, choose, { id: `reference-${place}`, "aria-label": `Reference for ${name}` }),
  );
}

function bothWays([first, second]) {
  return [termOf(first, second), termOf(second, first)];
}

function interaction(form, couple, place) {
  const spellings = bothWays(couple);
  const toggle = (isOn) =>
    editTerms({ terms: isOn ? [...form.terms, spellings[0]] : form.terms.filter((term) => !has(spellings, term)) });
  return tick(
    `interaction-${place}`,
    couple.map(({ name }) => name).join(" × "),
    spellings.some((term) => has(form.terms, term)),
    toggle,
  );
}
