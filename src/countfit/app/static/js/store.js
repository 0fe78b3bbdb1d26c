// What the page knows. The server keeps all of it, the draft of the controls too, so the browser stores nothing.

import { ask, forgetAnswers } from "./api.js";
import { formFor, formOf } from "./model/form.js";
import { withProgress } from "./progress.js";

export const store = { data: null, unread: null, models: [], fixed: null, draft: null, fault: null, isBusy: false };

const newDraft = () => ({ saved: 0, file: null, form: null, shown: null, newest: 0, scale: "ratios", whatIf: {} });

export function redraw() {
  dispatchEvent(new Event("redraw"));
}

export function go(screen) {
  if (location.hash === `#${screen}`) redraw();
  else location.hash = screen;
}

export function save() {
  const { draft } = store;
  draft.saved = Math.max(Date.now(), draft.saved + 1);
  // With keepalive the request outlives a reload, but browsers allow that only for small ones.
  ask("PUT", "draft", draft, { keepalive: JSON.stringify(draft).length < 4000 }).catch(() => {});
}

export function shownModel() {
  return store.models.find((model) => model.id === store.draft.shown) ?? store.models.at(-1);
}

export function show(id) {
  store.draft.shown = id;
  save();
}

/** Show a model, and set the controls to it if it is of the open data. */
export function adopt(id) {
  const model = store.models.find((each) => each.id === id);
  store.draft.shown = id;
  if (model.source === store.data?.source) store.draft.form = formOf(model, store.draft.form);
  save();
}

function take({ data, unread, models, made }) {
  Object.assign(store, { data, unread, models });
  const { draft } = store;
  // A file that is corrected and opened again keeps its model.
  if (data) draft.form = formFor(data, draft.file === data.name ? draft.form : null);
  draft.file = data?.name;
  // A fit may have finished while no page was open.
  const newest = models.at(-1)?.id ?? 0;
  if (made || newest > draft.newest) adopt(made ?? newest);
  draft.newest = Math.max(draft.newest, newest);
  save();
}

/** Ask for a change, and say whether it was made. A refusal that names no control is shown beside `field`. */
export async function change(label, field, [method, path, body], secondsSoFar = 0) {
  if (store.isBusy) return null;
  Object.assign(store, { isBusy: true, fault: null });
  const sending = new AbortController();
  const stop = () => ask("DELETE", "change").finally(() => body instanceof Blob && sending.abort());
  try {
    const state = await withProgress(label, ask(method, path, body, { signal: sending.signal }), stop, secondsSoFar);
    take(state);
    return state;
  } catch (error) {
    store.fault = { field: (field === "formula" && error.field) || field, message: error.message };
    return null;
  } finally {
    store.isBusy = false;
  }
}

export async function forgetEverything() {
  const state = await ask("DELETE", "state");
  forgetAnswers();
  store.draft = newDraft();
  take(state);
}

export async function start() {
  const { fixed, draft, busy, ...state } = await ask("GET", "state");
  Object.assign(store, { fixed, draft: { ...newDraft(), ...draft } });
  take(state);
  redraw();
  if (busy) {
    const field = location.hash === "#model" ? "formula" : "file";
    const settled = await change(busy.label, field, ["GET", "change"], busy.seconds);
    if (settled?.made) go("results");
    else redraw();
  }
}
