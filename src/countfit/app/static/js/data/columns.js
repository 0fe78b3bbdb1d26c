// The first rows, and each column with its type.

import { faultOf, select } from "../controls.js";
import { card, h } from "../dom.js";
import { table } from "../figures.js";
import { change, redraw } from "../store.js";

export const KINDS = {
  number: "Number",
  text: "Text",
  category: "Category",
  date: "Date",
  duration: "Duration",
  boolean: "True or false",
  other: "Other",
};

export function previewCard({ columns, example }) {
  const cell = (column, text) => h(column.kind === "number" ? "span.figure" : "span", text);
  const rows = columns[0].first.map((_, row) =>
    h(
      "tr",
      columns.map((column) => h("td", cell(column, column.first[row]))),
    ),
  );
  return card(
    "First rows",
    table(
      "First rows",
      columns.map((column) => cell(column, column.name)),
      rows,
      "preview",
    ),
    example && h("p.hint", `Source: ${example.credit}.`),
  );
}

export function columnsCard({ columns }) {
  return card(
    "Columns",
    h(
      "p.hint",
      "Text is fitted as categories. If numbers are only codes, such as 1 for north and 2 for south, make them a category.",
    ),
    table("Columns", ["Name", "Type", "Values", "Distinct", "Missing"], columns.flatMap(columnRows), "columns"),
  );
}

function columnRows(column, place) {
  const { name, kind, kinds, problem, note } = column;
  const id = `type-${place}`;
  if (problem) return h("tr", h("th", { scope: "row" }, name), h("td", { colspan: 4 }, problem));
  const retype = (chosen) =>
    change(`Converting ${name}`, id, ["PUT", "type", { column: name, kind: chosen }]).then(redraw);
  const remark = faultOf(id) || (note && h("div.finding.warning", h("p", note)));
  return [
    h(
      "tr",
      h("th", { scope: "row" }, name),
      h(
        "td",
        select(
          kinds.map((each) => [each, KINDS[each]]),
          kind,
          retype,
          { id, "aria-label": `Type of ${name}` },
        ),
      ),
      h("td", column.summary),
      h("td", { "data-unit": " distinct" }, column.distinct.toLocaleString("en")),
      h("td", { "data-unit": " missing" }, column.missing.toLocaleString("en")),
    ),
    remark && h("tr.beneath", h("td", { colspan: 5 }, remark)),
  ];
}
