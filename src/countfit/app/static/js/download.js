// Step 6: the files to take away.

import { remembered } from "./api.js";
import { downloadButton, modelLine, modelPicker, scaleSwitch } from "./controls.js";
import { card, h, heading, later } from "./dom.js";
import { shownModel, store } from "./store.js";

export function downloadScreen() {
  const model = shownModel();
  const file = (label, name) =>
    downloadButton(label, () => ["GET", `models/${model.id}/files/${name}?scale=${store.draft.scale}`], {
      "data-file": name,
    });
  const offer = (title, text, ...buttons) => card(title, h("p.hint", text), h("div.actions", buttons));
  const tables = [
    file("Excel", "table.xlsx"),
    file("CSV", "table.csv"),
    file("Markdown", "table.md"),
    file("LaTeX", "table.tex"),
  ];
  return [
    heading("Download", modelLine(model), modelPicker()),
    h(
      "div.gallery.offers",
      offer(
        "Report",
        "One page with the findings, the answer, tables, plots and methods. It names no single row.",
        file("Report (HTML)", "report.html"),
      ),
      h(
        "section.card",
        h(
          "div.card-head",
          h("h2", "Table"),
          scaleSwitch(() => {}),
        ),
        h("p.hint", "The estimates, rounded for a paper."),
        h("div.actions", tables),
      ),
      offer(
        "Predictions",
        "Your rows, each with its expected count and 95% interval. Keep it as safe as the data.",
        file("Predictions (CSV)", "predictions.csv"),
      ),
      offer(
        "Model",
        "The estimates without any rows, for countfit predict and cf.load.",
        file("Model (JSON)", "model.json"),
      ),
    ),
    card(
      "Python code",
      h("p.hint", "It reads your data as the app did, and makes the same fit."),
      later(h("div"), remembered(`models/${model.id}/code`), ({ code }) => h("pre.listing", { id: "code" }, code)),
      h("div.actions", file("Code (Python)", "code.py")),
    ),
  ];
}
