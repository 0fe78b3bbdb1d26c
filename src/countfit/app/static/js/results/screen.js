// Step 3: the answer and the warnings first, and then the numbers and the plots.

import { remembered } from "../api.js";
import { modelLine, modelPicker, scaleSwitch } from "../controls.js";
import { card, fill, h, heading, later } from "../dom.js";
import { grid, pairs } from "../figures.js";
import { adopt, shownModel, store } from "../store.js";
import { findingsCard } from "./findings.js";
import { diagnosticsCard, effectCard, plot } from "./plots.js";

export function resultsScreen() {
  const model = shownModel();
  const edit =
    model.source === store.data?.source &&
    h("a.button", { href: "#model", onclick: () => adopt(model.id) }, "Change the model");
  return [
    heading(model.title, modelLine(model), h("div.actions", modelPicker(), edit)),
    later(h("div"), remembered(`models/${model.id}`), (results) => [
      h("div.answer", findingsCard(model, results.findings), answerCard(results.answer)),
      h("div.estimates", tableCard(results), card("Model summary", pairs("summary", results.summary))),
      h("div.gallery", card(null, plot(model, "coefficients")), card(null, plot(model, "frequencies"))),
      results.predictors.length > 0 && effectCard(model, results.predictors),
      diagnosticsCard(model, results.groupings),
      h(
        "p.closing",
        h("a.button.primary", { href: "#what-if" }, "Ask what if"),
        h("a.button", { href: "#download" }, "Download the report"),
      ),
    ]),
  ];
}

function answerCard(paragraphs) {
  const paragraph = ([lead, ...items]) => [
    h("p", lead),
    items.length > 0 &&
      h(
        "ul",
        items.map((item) => h("li", item)),
      ),
  ];
  return h("section.card.prose", { id: "answer" }, h("h2", "In plain language"), paragraphs.map(paragraph));
}

function tableCard(results) {
  const tables = h("div", { id: "table" });
  const name = results.ratios[0]?.header[1];
  const hasRatios = Boolean(name) && name !== results.coefficients[0].header[1];
  const draw = () => fill(tables, results[store.draft.scale].map(grid));
  return h(
    "section.card",
    h("div.card-head", h("h2", "Estimates"), hasRatios && scaleSwitch(draw, `${name}s`)),
    draw(),
  );
}
