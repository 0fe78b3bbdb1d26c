// Step 4: set the predictors, and see the expected count and the chance of each number of events.

import { ask, remembered } from "./api.js";
import { button, field, modelLine, modelPicker, same, select } from "./controls.js";
import { card, fill, h, heading, later, problem } from "./dom.js";
import { bars, pairs } from "./figures.js";
import { redraw, save, shownModel, store } from "./store.js";

export function whatIfScreen() {
  const model = shownModel();
  return [
    heading("What if …", modelLine(model), modelPicker()),
    model.warned &&
      h(
        "div.finding.warning",
        h(
          "p",
          "This model has warnings, which bear on these figures too. ",
          h("a", { href: "#results" }, "Read them"),
          ".",
        ),
      ),
    later(h("div.what-if"), remembered(`models/${model.id}/inputs`), ({ inputs }) => panels(model, inputs)),
  ];
}

function panels(model, inputs) {
  // By place, since a column may have any name, even one that every object has.
  const values = (store.draft.whatIf[model.id] ??= inputs.map(({ value }) => value));
  const answer = h("section.card", { id: "expected", "aria-live": "polite" });
  const remarks = inputs.map(() => h("div"));
  const controls = inputs.map((input, place) => control(input, values[place], (value) => set(place, value)));
  let latest = 0;

  function set(place, value) {
    values[place] = value;
    save();
    update();
  }

  async function update() {
    const turn = ++latest;
    const row = Object.fromEntries(inputs.map(({ name }, place) => [name, values[place]]));
    const expected = await ask("POST", `models/${model.id}/expected`, row).catch((error) => error);
    if (turn !== latest) return;
    const atFault = expected instanceof Error ? inputs.findIndex(({ name }) => name === expected.field) : -1;
    inputs.forEach((input, place) => {
      controls[place].ariaInvalid = place === atFault ? "true" : null;
      fill(remarks[place], place === atFault ? problem(expected.message) : beyondTheData(input, values[place]));
    });
    if (!(expected instanceof Error)) fill(answer, expectation(model, expected));
    else
      fill(
        answer,
        atFault < 0 ? problem(expected.message) : h("p.hint", `Correct ${expected.field} to see the expected count.`),
      );
  }

  function reset() {
    delete store.draft.whatIf[model.id];
    save();
    redraw();
  }

  update();
  const fields = inputs.map(({ name, kind, low, high }, place) =>
    h(
      "div",
      field(
        `input-${place}`,
        name,
        controls[place],
        low !== undefined && `In the data: ${low} to ${high}${kind === "duration" ? " days" : ""}`,
      ),
      remarks[place],
    ),
  );
  const settings = inputs.length
    ? [fields, button("Back to typical values", reset, { id: "reset" })]
    : h("p.hint", "This model has no predictors to set.");
  return [card("Set the predictors", settings), answer];
}

function control({ kind, levels, low, isGroup }, value, onChange) {
  const typical = "A typical one";
  if (levels) return select([...(isGroup ? [["", typical]] : []), ...same(levels)], value, onChange);
  return h("input", {
    placeholder: isGroup ? typical : "",
    type: low === undefined ? "text" : kind === "date" ? "date" : "number",
    step: "any",
    value,
    oninput: (event) => onChange(event.target.value),
  });
}

function beyondTheData({ kind, low, high }, value) {
  const read = kind === "date" ? Date.parse : Number;
  const isBeyond = low !== undefined && value !== "" && (read(value) < read(low) || read(value) > read(high));
  return isBeyond && h("div.finding.warning", h("p", "This is beyond the data, so the answer is an extrapolation."));
}

function expectation(model, { estimate, low, high, facts, bars: chances, refusal }) {
  return [
    h("h2", `Expected ${model.outcome.columns.length === 1 ? model.outcome.text.replaceAll("`", "") : "count"}`),
    h("p.estimate", h("strong", estimate), h("span", `95% interval ${low} to ${high}`)),
    h("p.hint", "The average over many rows like this one. A single row varies far more."),
    refusal ? h("div.finding.note", h("p", refusal)) : [pairs("figures", facts), bars("Events", "Chance", chances)],
  ];
}
