// How the file was read, and the options that change it.

import { disclosure, faultOf, field, same, select } from "../controls.js";
import { card, h } from "../dom.js";
import { pairs } from "../figures.js";
import { change, redraw, store } from "../store.js";

const ENCODINGS = [
  "utf-8",
  "utf-16",
  "cp1252",
  "cp1250",
  "cp1251",
  "cp1253",
  "cp1254",
  "cp1255",
  "cp1256",
  "shift_jis",
  "gb18030",
  "big5",
  "euc_kr",
];
// Beside `missing` and `totals`, which apply to every format.
const BY_FORMAT = {
  text: ["header", "sep", "decimal", "encoding", "dates"],
  Excel: ["sheet", "header", "decimal", "dates"],
  Stata: ["encoding"],
  SPSS: ["encoding"],
};
let isOpen = false;

export function readingCard({ decisions, overrides }) {
  const { labels, choices } = store.fixed;
  const decided = ["sheet", "header", "sep", "decimal", "encoding"]
    .filter((name) => decisions[name] != null)
    .map((name) => [labels[name], choices[name]?.[decisions[name]] ?? String(decisions[name])]);
  return card(
    "How the file was read",
    pairs("inline", [["Format", decisions.format === "text" ? "Text" : decisions.format], ...decided]),
    decisions.notes.map(({ severity, message }) => h(`div.finding.${severity}`, h("p", message))),
    disclosure(
      "Reading options",
      isOpen || Object.keys(overrides).length > 0,
      (open) => (isOpen = open),
      readingOptions(overrides, decisions),
    ),
  );
}

/** `decisions` is null for a file that could not be read. */
export function readingOptions(overrides, decisions) {
  const { labels, choices } = store.fixed;
  const menu = (entries) => (name) => select([["", "Detect"], ...entries], overrides[name] ?? "", () => {}, { name });
  const text = (attributes) => (name) =>
    h("input", { name, value: [overrides[name] ?? []].flat().join("; "), ...attributes });
  const controls = {
    sheet: decisions?.sheets ? menu(same(decisions.sheets)) : text({ placeholder: "Detect" }),
    header: text({ type: "number", min: 1, placeholder: "Detect" }),
    encoding: menu(same(ENCODINGS)),
    missing: text({ placeholder: "unknown; -99" }),
  };
  const applicable = decisions ? (BY_FORMAT[decisions.format] ?? []) : ["sheet", ...BY_FORMAT.text];
  const control = (name) => (controls[name] ?? menu(Object.entries(choices[name])))(name);
  return h(
    "form",
    { onsubmit: readAgain },
    h(
      "div.fields",
      [...applicable, "totals", "missing"].map((name) => field(name, labels[name], control(name))),
    ),
    h("button", { id: "read-again" }, "Read again"),
    faultOf("reading"),
  );
}

async function readAgain(event) {
  event.preventDefault();
  const overrides = Object.fromEntries([...new FormData(event.target)].filter(([, value]) => value !== ""));
  if (overrides.header) overrides.header = Number(overrides.header);
  if (overrides.missing)
    overrides.missing = overrides.missing
      .split(";")
      .map((mark) => mark.trim())
      .filter(Boolean);
  await change("Reading the file again", "reading", ["PUT", "reading", overrides]);
  redraw();
}
