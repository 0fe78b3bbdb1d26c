// Elements. Strings only ever become text nodes, so nothing in the data can become markup.

/** `h("p.note", {id: "a", onclick: f}, "text", [more])`. Children that are false, null or "" are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  element.classList.add(...classes);
  fill(element, children);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "value" || name === "checked") element[name] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Like `fill`, but the keyboard's place and the scrolled lists stay where they were. */
export function refill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.id;
  const scrolled = [...element.querySelectorAll(".scrolls[id]")].map((each) => [each.id, each.scrollTop]);
  fill(element, children);
  for (const [id, top] of scrolled) document.getElementById(id)?.scrollTo({ top });
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/** Fill `element` once the answer is there, or show why there is none. */
export function later(element, answer, draw, waiting = "Working…") {
  if (answer.value) return fill(element, draw(answer.value));
  answer.then((value) => fill(element, draw(value))).catch((error) => fill(element, problem(error.message)));
  return fill(element, h("p.waiting", waiting));
}

export function problem(message, id) {
  // The library sets the user's own text apart, above a caret that must line up with it.
  const [words, ...quotation] = message.split("\n\n    ");
  return h(
    "div.problem",
    { role: "alert", id },
    h("p", words),
    quotation.map((text) => h("pre", text.replace("\n    ", "\n"))),
  );
}

export function heading(title, lead, ...beside) {
  return h("div.heading", h("div", h("h1", { tabindex: -1 }, title), lead && h("p.lead", lead)), beside);
}

export function card(title, ...children) {
  return h("section.card", title && h("h2", title), children);
}

export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
