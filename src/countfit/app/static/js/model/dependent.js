// Options that are typed, and that appear only when another choice gives them a meaning.

import { field } from "../controls.js";
import { h } from "../dom.js";
import { save, store } from "../store.js";
import { DEPENDENT } from "./editing.js";

const WORDS = {
  theta: ["Estimated", "Holds theta at this value. A smaller one means more variation."],
  dispersion: ["The same in all rows", "Lets the variation differ, as in ~ group."],
  lags: ["From the number of periods", "Over how many periods rows may depend on each other."],
  replicates: ["1000", "How many times the rows are resampled."],
  seed: ["0", "The same seed gives the same intervals."],
};

export function typedOptions({ options }, names) {
  const isShown = (name) => {
    const [parent, choices] = DEPENDENT[name];
    return choices.includes(options[parent]) || (options[name] ?? "") !== "";
  };
  return names.filter(isShown).map((name) => {
    const [placeholder, hint] = WORDS[name];
    const isNumber = name !== "dispersion";
    const oninput = ({ target }) => {
      // What is no number goes as text, so that it is refused beside this field.
      const text = target.value.trim();
      options[name] = isNumber && text && Number.isFinite(Number(text)) ? Number(text) : text;
      save();
    };
    const attributes = { placeholder, autocomplete: "off", inputmode: isNumber ? "decimal" : "text", oninput };
    return field(name, store.fixed.labels[name], h("input", { ...attributes, value: options[name] ?? "" }), hint);
  });
}
