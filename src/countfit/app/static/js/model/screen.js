// Step 2: the controls, the formula that they build, and Run.

import { ask } from "../api.js";
import { field } from "../controls.js";
import { card, counted, fill, h, heading, problem, refill } from "../dom.js";
import { change, go, redraw, save, store } from "../store.js";
import { choiceMenu, columnMenu, otherNumbers } from "./editing.js";
import { filterControls } from "./filter.js";
import { optionsOf } from "./form.js";
import { moreControls } from "./more.js";
import { outcomeCard } from "./outcome.js";
import { predictorsCard } from "./predictors.js";

// A formula is wrong at most keystrokes, so it is faulted only after a pause.
const PAUSE_MS = 700;
let takingApart = Promise.resolve();

export function modelScreen() {
  const controls = h("div", cards());
  const mistake = h("div");
  const formula = h("textarea.code", {
    rows: 3,
    spellcheck: "false",
    autocapitalize: "off",
    value: store.draft.form.formula,
    oninput: () => (takingApart = typed(formula, controls, mistake)),
    onkeydown: (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing && run(event),
  });
  const hint = "Built from your choices. You can edit it: log(x), ns(x, df=3) for a curve, a * b.";
  return [
    heading("Build a model"),
    h(
      "form.builder",
      { onsubmit: run, oninput: withdrawFault, novalidate: true },
      controls,
      h(
        "aside.card",
        { "aria-label": "Formula and Run" },
        field("formula", "Formula", formula, hint),
        mistake,
        h("button.primary", { id: "run" }, "Run"),
      ),
    ),
  ];
}

function cards() {
  const { form } = store.draft;
  return [
    outcomeCard(form),
    predictorsCard(form),
    card(
      "Settings",
      h(
        "div.fields.two",
        field(
          "exposure",
          "Exposure",
          columnMenu("exposure", otherNumbers()),
          "Time or size at risk, if rows differ in it. Counts become rates.",
        ),
        field("family", "Family", choiceMenu("family"), "Automatic picks one from the data, and says why."),
      ),
      filterControls(form),
      moreControls(form),
    ),
  ];
}

function withdrawFault() {
  store.fault = null;
  document.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  document.getElementById("fault")?.remove();
}

/** The controls follow the text, which is left exactly as it was typed. */
async function typed(formula, controls, mistake) {
  const { form } = store.draft;
  const text = (form.formula = formula.value);
  fill(mistake);
  save();
  try {
    const pieces = await ask("POST", "formula", { formula: text });
    if (form.formula !== text) return;
    Object.assign(form, pieces);
    save();
    refill(controls, cards());
  } catch (error) {
    setTimeout(() => form.formula === text && !store.fault && fill(mistake, problem(error.message)), PAUSE_MS);
  }
}

async function run(event) {
  event.preventDefault();
  await takingApart;
  const { form } = store.draft;
  const unfinished = form.conditions.findIndex(({ value }) => value === "");
  if (!form.formula.trim()) return refuse("outcome", "Choose the column that holds the counts.");
  if (unfinished >= 0) return refuse("where", `Give condition ${unfinished + 1} a value, or remove it.`);
  const request = ["POST", "models", { source: store.data.source, formula: form.formula, options: optionsOf(form) }];
  if (await change(`Fitting ${counted(store.data.rows, "row")}`, "formula", request)) go("results");
  else if (store.fault) go("model");
}

function refuse(name, message) {
  store.fault = { field: name, message };
  redraw();
}
