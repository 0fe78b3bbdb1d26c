// The outcome, with its histogram, mean and variance.

import { ask } from "../api.js";
import { field, same, select } from "../controls.js";
import { card, h, later } from "../dom.js";
import { bars, pairs } from "../figures.js";
import { store } from "../store.js";
import { columnNamed, editTerms, usableColumns } from "./editing.js";
import { termOf } from "./form.js";

// By column as the server last described it, so that another reading or type is never shown stale.
const spreads = new WeakMap();

export function outcomeCard(form) {
  const { likely } = store.data;
  const others = usableColumns().filter(
    ({ name, kind }) => !likely.includes(name) && (kind === "number" || kind === "boolean"),
  );
  const column = usableColumns().find((each) => each.spelled === form.outcome?.text);
  const choices = [
    ["Likely counts", same(likely)],
    ["Other numbers", same(others.map(({ name }) => name))],
  ];
  const menu = select(
    form.outcome ? choices : [["", "Choose a column"], ...choices],
    column?.name ?? form.outcome?.text ?? "",
    choose,
  );
  const none =
    "No column looks like a count: none holds whole numbers from 0 up that vary. If yours was read as text, change its type under Data.";
  const spread = ({ facts, bars: sizes }) => [pairs("figures", facts), bars("Count", "Rows", sizes)];
  return card(
    "What do you count?",
    !likely.length && h("div.finding.warning", h("p", none)),
    h(
      "div.outcome",
      field("outcome", "Outcome", menu, "How many times something happened."),
      column && later(h("div", { id: "spread" }), spreadOf(column), spread),
    ),
  );

  function choose(name) {
    const without = (terms) => terms?.filter((term) => !term.columns.includes(name)) ?? null;
    editTerms({ outcome: termOf(columnNamed(name)), terms: without(form.terms), zero: without(form.zero) });
  }
}

function spreadOf(column) {
  if (!spreads.has(column)) {
    const answer = ask("POST", "spread", { outcome: column.name });
    answer.then(
      (value) => (answer.value = value),
      () => {},
    );
    spreads.set(column, answer);
  }
  return spreads.get(column);
}
