// Warnings and notes. Those of the fit show at once, and the costly checks add theirs when they are done.

import { inTurn } from "../api.js";
import { button, faultOf } from "../controls.js";
import { fill, h, problem } from "../dom.js";
import { change, redraw, store } from "../store.js";

const TITLES = {
  rows_dropped: "Rows left out",
  collinear: "Predictors that repeat each other",
  separation: "No finite estimate",
  boundary: "An estimate at its limit",
  not_converged: "The fit did not finish",
  non_integer: "Not whole counts",
  overdispersion: "More variation than expected",
  underdispersion: "Less variation than expected",
  excess_zeros: "More zeros than expected",
  no_zeros: "No zeros",
  numeric_codes: "Numbers that may be codes",
  explosive: "Extreme predictions",
  nonlinear: "A pattern that the model misses",
  influential: "Influential rows",
  autocorrelation: "Dependence over time",
  few_clusters: "Few clusters",
  family_chosen: "Choice of family",
  weak_zero_part: "A weak zero part",
  offset_not_logged: "An offset without its log",
  exposure_missing: "A missing exposure",
  bounded: "An upper limit",
  file_read: "How the file was read",
  short_panel: "Few rows in each group",
};

export function findingsCard(model, first) {
  const list = h("div");
  const status = h("div", { role: "status" }, h("p.waiting", "Running further checks…"));
  const draw = (findings) =>
    fill(
      list,
      findings.map((each) => finding(model, each)),
    );
  const finish = ({ findings }) => {
    draw(findings);
    fill(
      status,
      findings.every(({ severity }) => severity !== "warning") && h("p.clear", "No check raised a warning."),
    );
  };
  const checked = inTurn(`models/${model.id}/check`, list);
  draw(first);
  if (checked.value) finish(checked.value);
  else checked.then(finish, (error) => fill(status, problem(`The further checks could not be run. ${error.message}`)));
  return h("section.card", { id: "findings" }, h("h2", "Checks"), faultOf("remedy"), status, list);
}

function finding(model, { code, severity, message, remedy, action }) {
  async function apply() {
    await change("Refitting", "remedy", ["POST", `models/${model.id}/refit`, remedy]);
    redraw();
    if (!store.fault) document.querySelector("h1").focus();
  }
  return h(
    `div.finding.${severity}`,
    { "data-code": code },
    h("h3", severity === "warning" && "Warning: ", TITLES[code] ?? code.replaceAll("_", " ")),
    h("p", message),
    typeof action === "string" && button(action, apply),
  );
}
