// The library's plots, which are drawn one by one after the numbers are on the page.

import { inTurn } from "../api.js";
import { disclosure, field, same, select } from "../controls.js";
import { card, fill, h } from "../dom.js";

const DIAGNOSTICS = ["rootogram", "residuals", "qq", "variance", "influence"];
// Drawing these takes seconds on large data, so there they wait until they are asked for.
const MOST_ROWS_UNASKED = 50_000;

export function plot(model, kind, of = {}) {
  const query = new URLSearchParams({ ...of, ...(matchMedia("(max-width: 560px)").matches && { narrow: "" }) });
  const figure = h("figure", { "data-plot": kind }, h("p.waiting", "Drawing…"));
  inTurn(`models/${model.id}/plots/${kind}?${query}`, figure).then(
    ({ title, image }) => fill(figure, h("figcaption", title), h("img", { src: image, alt: `Plot: ${title}` })),
    (error) => fill(figure, h("p.hint", `No ${kind} plot. ${error.message}`)),
  );
  return figure;
}

export function effectCard(model, predictors) {
  const holder = h("div");
  const variable = select(same(predictors), predictors[0], draw);
  const by = select([["", "Nothing"], ...same(predictors)], "", draw);
  function draw() {
    if (by.value === variable.value) by.value = "";
    return fill(holder, plot(model, "effect", { variable: variable.value, ...(by.value && { by: by.value }) }));
  }
  const controls = h(
    "div",
    field("effect", "Across the values of", variable),
    predictors.length > 1 && field("effect-by", "Separately by", by),
  );
  return card("Expected counts", h("div.effect", controls, draw()));
}

export function diagnosticsCard(model, groupings) {
  const gallery = h("div.gallery");
  const draw = (isOpen) =>
    isOpen &&
    !gallery.children.length &&
    fill(
      gallery,
      DIAGNOSTICS.map((kind) => plot(model, kind)),
      groupings.map((variable) => plot(model, "random_effects", { variable })),
    );
  const isSmall = Number(model.rows.replaceAll(",", "")) <= MOST_ROWS_UNASKED;
  draw(isSmall);
  return card(null, disclosure("More diagnostics", isSmall, draw, gallery));
}
