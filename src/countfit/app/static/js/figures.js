// Tables, lists of figures and bar charts.

import { h } from "./dom.js";

/** A table that scrolls by itself where the page is too narrow for it. */
export function table(label, header, rows, kind) {
  const head = h(
    "thead",
    h(
      "tr",
      header.map((cell) => h("th", { scope: "col" }, cell)),
    ),
  );
  return h(
    "div.wide",
    { role: "region", "aria-label": label, tabindex: 0 },
    h(`table.${kind}`, head, h("tbody", rows)),
  );
}

/** One of the library's tables of estimates. */
export function grid({ caption, header, rows }) {
  const line = ([label, ...cells]) =>
    cells.some(Boolean)
      ? h(
          label ? "tr" : "tr.beneath",
          h("th", { scope: "row" }, label),
          cells.map((cell) => h("td", cell)),
        )
      : h("tr.section", h("th", { colspan: header.length }, label));
  const element = table(caption || "Estimates", header, rows.map(line), "numbers");
  element.style.setProperty("--columns", header.length - 1);
  return [caption && h("p.caption", caption), element];
}

const unbroken = (text) => text.replace(/\bp ([<=]) /, "p\u00a0$1\u00a0");

export function pairs(kind, entries) {
  return h(
    `dl.${kind}`,
    entries.map(([name, value]) => h("div", h("dt", name), h("dd", unbroken(value)))),
  );
}

/** Each bar is `[label, size, text]`. They lie flat, so that every label can be read at any width. */
export function bars(labelName, sizeName, entries) {
  const longest = Math.max(...entries.map(([, size]) => size)) || 1;
  const line = ([label, size, text]) => {
    const bar = h("span.bar");
    bar.style.setProperty("--share", size / longest);
    return h("tr", h("th", { scope: "row" }, label), h("td", bar, text));
  };
  const head = h("tr", h("th", { scope: "col" }, labelName), h("th", { scope: "col" }, sizeName));
  return h("table.bars", h("thead", head), h("tbody", entries.map(line)));
}
