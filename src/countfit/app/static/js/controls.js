// Labelled controls, each with room for its own error.

import { download } from "./api.js";
import { h, problem } from "./dom.js";
import { withProgress } from "./progress.js";
import { redraw, save, show, shownModel, store } from "./store.js";

export function faultOf(name) {
  return store.fault?.field === name && problem(store.fault.message, "fault");
}

export function field(name, label, control, hint) {
  const fault = faultOf(name);
  control.id = name;
  control.setAttribute("aria-describedby", [hint && `${name}-hint`, fault && "fault"].filter(Boolean).join(" "));
  if (fault) control.setAttribute("aria-invalid", "true");
  return h(
    "div.field",
    h("label", { for: name }, label),
    control,
    hint && h("p.hint", { id: `${name}-hint` }, hint),
    fault,
  );
}

/** A choice is `[value, label]`, or `[label, choices]` for a group. A value that is not among them is added. */
export function select(choices, value, onChange, attributes = {}) {
  const option = ([first, second]) =>
    Array.isArray(second)
      ? second.length && h("optgroup", { label: first }, second.map(option))
      : h("option", { value: first }, second);
  const element = h("select", { ...attributes, onchange: () => onChange(element.value) }, choices.map(option));
  if (![...element.options].some((each) => each.value === String(value)))
    element.append(option([value, String(value)]));
  element.value = value;
  return element;
}

export const same = (values) => values.map((value) => [value, value]);

export function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, label);
}

export function tick(id, label, checked, onChange) {
  return h(
    "label.tick",
    h("input", { id, type: "checkbox", checked, onchange: (event) => onChange(event.target.checked) }),
    h("span", label),
  );
}

export function removable(label, onRemove) {
  return h("li.chip", h("code", label), button("×", onRemove, { "aria-label": `Remove ${label}` }));
}

export function disclosure(title, isOpen, onToggle, ...children) {
  // The toggle event comes late, and a redraw may come first.
  const details = h(
    "details",
    { open: isOpen },
    h("summary", { onclick: () => onToggle(!details.open) }, title),
    children,
  );
  return details;
}

export function scaleSwitch(onChange, ratios = "Ratios") {
  const choose = (scale) => {
    store.draft.scale = scale;
    save();
    onChange();
  };
  const side = (scale, label) =>
    h(
      "label",
      h("input", {
        type: "radio",
        name: "scale",
        id: scale,
        checked: store.draft.scale === scale,
        onchange: () => choose(scale),
      }),
      label,
    );
  return h(
    "div.switch",
    { role: "radiogroup", "aria-label": "Scale of the table" },
    side("ratios", ratios),
    side("coefficients", "Coefficients"),
  );
}

export function modelPicker() {
  const pick = (id) => {
    store.fault = null;
    show(Number(id));
    redraw();
  };
  const choices = store.models.map((model) => [model.id, model.name]);
  return choices.length > 1 && select(choices, shownModel().id, pick, { id: "shown", "aria-label": "Model shown" });
}

export function modelLine(model) {
  const settings = model.settings.map(([name, value]) => `${name}: ${value}`);
  return [h("code", model.formula), h("span.settings", [`Data: ${model.file}`, ...settings].join(" · "))];
}

/** `request` gives the method, the path and the body. */
export function downloadButton(label, request, attributes = {}) {
  const element = button(label, onclick, attributes);
  async function onclick() {
    const waiting = new AbortController();
    const [method, path, body] = request();
    element.parentElement.querySelector(".problem")?.remove();
    const work = download(method, path, body, { signal: waiting.signal });
    await withProgress("Preparing the file", work, () => waiting.abort()).catch((error) =>
      element.parentElement.append(problem(error.message)),
    );
  }
  return element;
}
