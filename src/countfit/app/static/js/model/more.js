// What most models do without: zeros, trials, clusters, grouping, weights and the kind of standard error.

import { disclosure, field, removable, same, select, tick } from "../controls.js";
import { fill, h } from "../dom.js";
import { save, store } from "../store.js";
import { typedOptions } from "./dependent.js";
import { choiceMenu, columnMenu, columnNamed, editTerms, otherColumns, otherNumbers, setOption } from "./editing.js";
import { has, isRandom, randomTermOf, termOf, uses } from "./form.js";

const MENUS = ["zeros", "trials", "cluster", "absorb", "weights", "freq", "cov", "time", "link"];
const HERE = [...MENUS, "theta", "dispersion", "lags", "replicates", "seed"];
const ELSEWHERE = ["family", "exposure", "where", "reference"];
let isOpen = false;

const isSet = (value) => (Array.isArray(value) ? value.length > 0 : (value ?? "") !== "");

// A remedy may set an option that has no control of its own.
const othersOf = ({ options }) =>
  Object.entries(options).filter(([name, value]) => ![...HERE, ...ELSEWHERE].includes(name) && isSet(value));

export function moreControls(form) {
  const nSet =
    HERE.filter((name) => isSet(form.options[name])).length +
    othersOf(form).length +
    form.terms.filter(isRandom).length;
  // Its menus list every column, which in a wide table is too slow to do unseen at each click.
  const body = h("div");
  const toggle = (open) => fill(body, (isOpen = open) && controls(form));
  toggle(isOpen || HERE.includes(store.fault?.field));
  const hint = h("span.hint", nSet ? `${nSet} set` : "zeros, trials, clusters, grouping");
  return disclosure(["More", hint], isOpen, toggle, body);
}

function controls(form) {
  const { labels } = store.fixed;
  const option = (name, control, hint) => field(name, labels[name], control, hint);
  return [
    h(
      "div.fields.two",
      option(
        "zeros",
        choiceMenu("zeros", "Nothing special", (value) => setZeros(form, value)),
        "For extra zeros, or where zeros were never recorded.",
      ),
      [
        option("trials", trials(form), "The most that a count can be: a column or a number."),
        h(
          "datalist",
          { id: "numbers" },
          otherNumbers().map(({ name }) => h("option", { value: name })),
        ),
      ],
      hasZeroPart(form.options.zeros) && zeroPart(form),
      columnList(form, "cluster", "Widens the intervals where rows of one clinic or person are alike."),
      field(
        "random",
        "Random effect",
        random(form),
        "Grouping: each group gets a baseline, drawn from one distribution.",
      ),
      columnList(form, "absorb", "Grouping: compares rows only within the same group."),
      option("cov", choiceMenu("cov", "Default"), "By default, robust if the family is automatic."),
      option("time", columnMenu("time", otherColumns()), "Periods or dates, to check for dependence over time."),
      typedOptions(form, ["lags", "replicates", "seed"]),
      option("weights", columnMenu("weights", otherNumbers()), "How much each row counts."),
      option("freq", columnMenu("freq", otherNumbers()), "How many identical rows each row stands for."),
      option("link", choiceMenu("link", "Default"), "By default log or, with trials, logit."),
      typedOptions(form, ["theta", "dispersion"]),
    ),
    h(
      "ul.pills",
      othersOf(form).map(([name, value]) =>
        removable(`${labels[name] ?? name}: ${[value].flat().join(", ")}`, () => setOption(name, null)),
      ),
    ),
  ];
}

const hasZeroPart = (zeros) => zeros === "inflated" || zeros === "hurdle";

function setZeros(form, zeros) {
  form.options.zeros = zeros;
  if (form.zero && !hasZeroPart(zeros)) editTerms({ zero: null });
  else setOption("zeros", zeros);
}

function zeroPart({ terms, zero }) {
  const pill = (column, place) => {
    const toggle = (isOn) =>
      editTerms({
        zero: isOn ? [...zero, termOf(column)] : zero.filter((term) => !term.columns.includes(column.name)),
      });
    return tick(`zero-${place}`, column.name, uses(zero, column.name), toggle);
  };
  const separate = (isSame) =>
    editTerms({ zero: isSame ? null : terms.filter((term) => !isRandom(term) && !term.text.startsWith("offset(")) });
  return h(
    "fieldset.across",
    h("legend", "Predictors of the zeros"),
    tick("same-zero", "The same as for the counts", !zero, separate),
    zero && h("div.pills.scrolls", { id: "zero-terms" }, otherColumns().map(pill)),
  );
}

function trials(form) {
  const typed = ({ target: { value } }) => {
    form.options.trials = /^\s*\d+\s*$/.test(value) && !columnNamed(value) ? Number(value) : value.trim();
    save();
  };
  return h("input", {
    list: "numbers",
    value: form.options.trials ?? "",
    placeholder: "No upper limit",
    autocomplete: "off",
    oninput: typed,
  });
}

/** A menu for each chosen column, and one to add another. */
function columnList(form, name, hint) {
  const chosen = [form.options[name] ?? []].flat();
  const names = same(otherColumns().map((column) => column.name));
  const menu = (value, place) => {
    const choose = (next) => setOption(name, [...new Set(chosen.toSpliced(place, 1, next).filter(Boolean))]);
    const further = place
      ? { id: `${name}-${place}`, "aria-label": `Column ${place + 1} of ${store.fixed.labels[name]}` }
      : {};
    return select([["", place && !value ? "Add another" : "None"], ...names], value, choose, further);
  };
  const [first, ...further] = [...chosen, ""].map(menu);
  const element = field(name, store.fixed.labels[name], first, hint);
  first.after(...further);
  return element;
}

function random(form) {
  const columns = otherColumns();
  const term = form.terms.find((each) => has(columns.map(randomTermOf), each));
  const choose = (name) =>
    editTerms({
      terms: [...form.terms.filter((each) => each !== term), ...(name ? [randomTermOf(columnNamed(name))] : [])],
    });
  return select([["", "None"], ...same(columns.map(({ name }) => name))], term?.columns[0] ?? "", choose);
}
