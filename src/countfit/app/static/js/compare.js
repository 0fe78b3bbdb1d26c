// Step 5: the models tried so far, side by side.

import { ask } from "./api.js";
import { button, downloadButton, faultOf, modelLine, scaleSwitch, tick } from "./controls.js";
import { card, h, heading, later } from "./dom.js";
import { grid, pairs } from "./figures.js";
import { change, go, redraw, save, show, shownModel, store } from "./store.js";

const MOST_AT_FIRST = 4;

export function compareScreen() {
  const chosen = ticked();
  return [
    heading(
      "Compare models",
      "Models of the same rows can be set side by side. A lower AIC means a better fit for the model's size.",
    ),
    card(
      "Models so far",
      h(
        "ul.models",
        store.models.map((model) => entry(model, chosen)),
      ),
      faultOf("models"),
    ),
    chosen.length > 1
      ? sideBySide(chosen)
      : h(
          "p.closing.hint",
          store.models.length > 1
            ? "Tick two or more models."
            : ["Only one model so far. ", h("a", { href: "#model" }, "Run another"), " to compare them."],
        ),
  ];
}

/** Until the user ticks otherwise, the latest models that seem to share the rows of the one shown. */
function ticked() {
  const { compared, newest } = store.draft;
  if (compared?.newest === newest) return store.models.map(({ id }) => id).filter((id) => compared.ids.includes(id));
  const rowsOf = (model) => JSON.stringify([model.source, model.rows, model.outcome.text, model.options.where]);
  return store.models
    .filter((model) => rowsOf(model) === rowsOf(shownModel()))
    .slice(-MOST_AT_FIRST)
    .map(({ id }) => id);
}

function entry(model, chosen) {
  const toggle = (isOn) => {
    store.draft.compared = {
      newest: store.draft.newest,
      ids: isOn ? [...chosen, model.id] : chosen.filter((id) => id !== model.id),
    };
    save();
    redraw();
  };
  const open = () => {
    show(model.id);
    go("results");
  };
  const remove = () => change("Removing", "models", ["DELETE", `models/${model.id}`]).then(redraw);
  return h(
    "li",
    tick(`compared-${model.id}`, model.name, chosen.includes(model.id), toggle),
    h("p", h("span.title", model.title), modelLine(model)),
    pairs("inline", [
      ["Rows", model.rows],
      ["AIC", model.aic || "none"],
    ]),
    h(
      "div.actions",
      button("Results", open, { "aria-label": `Results of ${model.name}` }),
      button("Remove", remove, { "aria-label": `Remove ${model.name}` }),
    ),
  );
}

function sideBySide(models) {
  const request = (path) => ["POST", `${path}?scale=${store.draft.scale}`, { models }];
  const draw = (comparison) => [
    grid(comparison.grid),
    comparison.notes.map((note) => h("p.hint", note)),
    h("h3", "Does the larger model fit better?"),
    pairs("summary", comparison.tests),
    h(
      "div.actions",
      downloadButton("Download for Excel", () => request("comparison.xlsx")),
    ),
  ];
  return h(
    "section.card",
    h("div.card-head", h("h2", "Side by side"), scaleSwitch(redraw)),
    later(h("div", { id: "comparison" }), ask(...request("comparison")), draw),
  );
}
