// The first rows, and each column with its type.

import { faultOf, select } from "../controls.js";
import { card, fill, h } from "../dom.js";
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

// More would take seconds to lay out, and nobody reads through them.
const MOST_SHOWN = 100;
let sought = "";

export function previewCard({ columns: all, example }) {
  const columns = all.slice(0, MOST_SHOWN);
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
    all.length > MOST_SHOWN && h("p.hint", `These are the first ${MOST_SHOWN} columns.`),
    example && h("p.hint", `Source: ${example.credit}.`),
  );
}

export function columnsCard({ columns }) {
  const isWide = columns.length > MOST_SHOWN;
  const list = h("div");
  const draw = (text) => {
    sought = isWide ? text : "";
    const found = [...columns.entries()].filter(([, { name }]) => name.toLowerCase().includes(sought.toLowerCase()));
    const rows = found.slice(0, MOST_SHOWN).flatMap(([place, column]) => columnRows(column, place));
    const more = (found.length - MOST_SHOWN).toLocaleString("en");
    return fill(
      list,
      table("Columns", ["Name", "Type", "Values", "Distinct", "Missing"], rows, "columns"),
      found.length > MOST_SHOWN && h("p.hint", `And ${more} more. Type part of a name above to find one.`),
    );
  };
  const label = "Find a column";
  const search = { id: "find", type: "search", placeholder: label, "aria-label": label, value: sought };
  return card(
    "Columns",
    h(
      "p.hint",
      "Text is fitted as categories. If numbers are only codes, such as 1 for north and 2 for south, make them a category.",
    ),
    isWide && h("input", { ...search, oninput: (event) => draw(event.target.value) }),
    draw(sought),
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
