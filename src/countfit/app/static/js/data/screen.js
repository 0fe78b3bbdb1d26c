// Step 1: open a file or an example.

import { button, faultOf } from "../controls.js";
import { card, counted, h, heading, problem } from "../dom.js";
import { change, forgetEverything, go, redraw, store } from "../store.js";
import { columnsCard, previewCard } from "./columns.js";
import { readingCard, readingOptions } from "./reading.js";

export function dataScreen() {
  const { data, unread } = store;
  if (unread) return [unreadCard(unread), opener()];
  if (!data) {
    return [
      heading(
        "Regression on counts",
        "Find out what goes with more or fewer visits, claims, absences or crimes, and by how much.",
      ),
      opener(),
    ];
  }
  const size = `${counted(data.rows, "row")} and ${counted(data.columns.length, "column")}.`;
  return [
    heading(
      data.name,
      [size, " ", data.example?.description],
      h("a.button.primary", { href: "#model" }, "Build a model"),
    ),
    faultOf("file"),
    !data.example && readingCard(data),
    previewCard(data),
    columnsCard(data),
    h("h2.divider", "Open other data"),
    opener(),
    h("p.closing", button("Close the data and forget all models", forget)),
  ];
}

function unreadCard({ name, error, overrides }) {
  const giveUp = () => change("Closing", "file", ["DELETE", "reading"]).then(redraw);
  return [
    heading(
      `${name} could not be read`,
      "Set a reading option below, or open another file.",
      store.data && button(`Back to ${store.data.name}`, giveUp),
    ),
    card(null, problem(error, "fault"), readingOptions(overrides, null)),
  ];
}

function opener() {
  const input = h("input.unseen", { id: "file", type: "file", onchange: () => upload(input.files) });
  const example = ({ name, description }) =>
    h(
      "li",
      button([h("strong", name), h("span", description)], () => open(name, ["POST", "example", { name }])),
    );
  return [
    h(
      "label.drop",
      input,
      h("strong", "Drop a file here, or ", h("u", "choose one")),
      h("span", `CSV, Excel, Stata, SPSS or Parquet, up to ${store.fixed.limit / 1e6}\u00a0MB`),
      h("span", "Your data stay on this computer, and no copy is kept."),
    ),
    (!store.data || store.unread) && faultOf("file"),
    h("h2.divider", "Or try an example"),
    h("ul.examples", store.fixed.examples.map(example)),
  ];
}

async function open(name, request) {
  await change(`Reading ${name}`, "file", request);
  go("data");
  if (store.fault) return;
  scrollTo({ top: 0 });
  document.querySelector("h1").focus();
}

async function upload([file, ...others]) {
  if (!file) return;
  const limit = store.fixed.limit;
  const isReadable = await file
    .slice(0, 1)
    .arrayBuffer()
    .then(
      () => true,
      () => false,
    );
  const message =
    (others.length && "Open one file at a time.") ||
    (!isReadable && `${file.name} cannot be opened. It may be a folder, or have been moved.`) ||
    (file.size > limit &&
      `${file.name} is larger than the limit of ${limit / 1e6} MB. Open it from the command line: countfit app FILE.`);
  if (!message) return open(file.name, ["POST", `file?${new URLSearchParams({ name: file.name })}`, file]);
  store.fault = { field: "file", message };
  go("data");
}

async function forget() {
  if (store.models.length && !confirm(`Forget the data and ${counted(store.models.length, "model")}?`)) return;
  await forgetEverything().catch((error) => (store.fault = { field: "file", message: error.message }));
  redraw();
}

/** Anywhere on the page, since a browser would otherwise leave the app to show the file. */
export function acceptDrops() {
  for (const name of ["dragover", "dragleave", "drop"]) {
    addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dragging", name === "dragover");
      if (name === "drop") upload(event.dataTransfer.files);
    });
  }
}
